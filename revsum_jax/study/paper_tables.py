"""Tables 2 to 5 of the paper, with what it takes to tell a result from noise."""

from collections.abc import Iterator, Sequence

from revsum_jax.study.design import REFERENCE, TABLE_3, TABLE_5
from revsum_jax.study.published import domain_of, published_accuracy
from revsum_jax.study.saved import Entry, Study
from revsum_jax.study.table import Cell, Column, Table

_FEW_PRODUCTS = 30
_SIGNIFICANCE = 0.05

MODEL = Column("model", "Model")
_CORPUS_COLUMNS = (
    Column("corpus", "Corpus"),
    Column("reviews", "Reviews", "{:,}"),
    Column("review_words", "Words in a review", "{:.1f}"),
    Column("summary_words", "Words in a summary", "{:.1f}"),
    Column("test_reviews", "Test reviews", "{:,}"),
    Column("test_products", "Test products", "{:,}"),
)
# A column without a heading shows only within another, and in CSV.
_ACCURACY_COLUMNS = (
    MODEL,
    Column("parameters", "Parameters", "{:,}"),
    Column("dev_accuracy", "Dev", "{:.1%}"),
    Column("accuracy", "Test", "{:.1%}"),
    Column("accuracy_low", "95% interval", "{:.1%} to {accuracy_high:.1%}"),
    Column("accuracy_high", ""),
    Column("seeds", ""),
    Column("worst_seed", "Seeds", "{seeds}: {:.1%} to {best_seed:.1%}"),
    Column("best_seed", ""),
    Column("macro_f1", "Macro-F1", "{:.3f}"),
    Column("mae", "MAE", "{:.3f}"),
    Column("gap", "Gap", "{:+.1%} ({gap_low:+.1%} to {gap_high:+.1%})"),
    Column("gap_low", ""),
    Column("gap_high", ""),
    Column("p", "p", "{:.2g}"),
    Column("verdict", "Verdict"),
    Column("published", "Published", "{:.1%}"),
)


def paper_tables(study: Study) -> Iterator[Table]:
    yield _corpus_table(study)
    real, generated = (
        [entry for entry in study.classifiers if entry.summaries == summaries]
        for summaries in ("real", "generated")
    )
    table_3 = [entry for entry in real if entry.name in TABLE_3 or entry.name not in TABLE_5]
    if table_3:
        yield _accuracy_table(study, "table3", "Table 3: real summaries", table_3)
    if generated:
        # Generated summaries are worth having only if they beat having none.
        rows = [*study.entries(["review_pool", "review_selfattn"]), *generated]
        yield _accuracy_table(study, "table4", "Table 4: generated summaries", rows)
    if study.entries([name for name in TABLE_5 if name != REFERENCE]):
        title = "Table 5: ways for the two texts to interact"
        yield _accuracy_table(study, "table5", title, study.entries(TABLE_5))


def _corpus_table(study: Study) -> Table:
    results = study.example.results
    sizes = {"test_reviews": len(study.example.predictions)}
    rows: list[dict[str, Cell]] = [
        {"corpus": results["data"], **results["corpus"], **sizes}
        | {"test_products": study.resampler.products or None}
    ]
    if domain := domain_of(results):
        rows.append({**domain._asdict(), "corpus": f"{domain.title}, published"})
    note = "All three splits' usable reviews. A word is a run of text between spaces."
    return Table("table2", "Table 2: the data", note, _CORPUS_COLUMNS, rows)


def _accuracy_table(study: Study, name: str, title: str, entries: Sequence[Entry]) -> Table:
    summaries = entries[-1].summaries
    reference = study.entry(REFERENCE, summaries) or (entries[0] if len(entries) > 1 else None)
    domain = domain_of(study.example.results)
    majority = study.example.results["test"]["majority"]
    rows: list[dict[str, Cell]] = [{**majority, "model": f"always {majority['rating']}-star"}]
    for entry in entries:
        row = _scores(study, entry)
        if reference and entry is not reference:
            row |= _comparison(study, entry, reference)
        if domain and (percent := published_accuracy(domain, entry.name, entry.summaries)):
            row["published"] = percent / 100
        rows.append(row)
    return Table(name, title, _method(study, reference), _ACCURACY_COLUMNS, rows)


def _scores(study: Study, entry: Entry) -> dict[str, Cell]:
    low, high = study.resampler.interval(entry.correct)
    by_seed = [run.results["test"]["accuracy"] for run in entry.runs]
    return {
        "model": entry.label,
        "parameters": entry.runs[0].results["parameters"],
        "dev_accuracy": entry.mean("accuracy", "dev"),
        **{score: entry.mean(score) for score in ("accuracy", "macro_f1", "mae")},
        "accuracy_low": low,
        "accuracy_high": high,
        "seeds": len(by_seed),
        **({"worst_seed": min(by_seed), "best_seed": max(by_seed)} if len(by_seed) > 1 else {}),
    }


def _comparison(study: Study, entry: Entry, reference: Entry) -> dict[str, Cell]:
    differences = entry.correct - reference.correct
    gap, p = float(differences.mean()), study.resampler.p_value(differences)
    low, high = study.resampler.interval(differences)
    verdict = "noise" if p >= _SIGNIFICANCE else "better" if gap > 0 else "worse"
    return {"gap": gap, "gap_low": low, "gap_high": high, "p": p, "verdict": verdict}


def _method(study: Study, reference: Entry | None) -> str:
    products = study.resampler.products
    unit = f"the test set's {products:,} products" if products > 1 else "the test reviews"
    note = f"Scores are means over seeds. Intervals resample {unit}, and leave out seed variance."
    if 1 < products < _FEW_PRODUCTS:
        note += " With so few products they are rough, and likely too narrow."
    if reference:
        note += (
            f" The gap is in test accuracy, from {reference.label}. p is from a paired permutation"
            f" test, not corrected for the number of rows; from {_SIGNIFICANCE} up a gap is noise."
        )
    return note
