"""Where the models differ: on conflicting reviews, by length, and on tell-tale titles."""

import itertools
from collections.abc import Iterator

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.study.paper_tables import MODEL
from revsum_jax.study.saved import Entry, Study
from revsum_jax.study.table import Cell, Column, Table

Subsets = dict[Column, np.ndarray]  # bool[test reviews]

_LENGTH_BINS = 5


def conflict_sets(study: Study) -> Subsets:
    """Section 5.3.1's sets, from the first seeds of the review-only and summary-only models."""
    singles = [x for name in ("review_pool", "summary_pool") if (x := study.entry(name))]
    if len(singles) < 2:
        return {}
    by_review, by_summary = (entry.runs[0].column("rating") for entry in singles)
    truth, conflicting = study.example.column("true_rating"), by_review != by_summary
    either_right = (by_review == truth) | (by_summary == truth)
    return {
        _share("non_conflicting", "Non-conflicting"): ~conflicting,
        _share("conflicting", "Conflicting"): conflicting,
        _share("union", "Union"): conflicting & either_right,
    }


def length_sets(study: Study) -> Subsets:
    """Bins of about equal size."""
    words = study.example.column("review_words")
    tops = np.unique(np.quantile(words, np.linspace(0, 1, _LENGTH_BINS + 1)[1:], method="lower"))
    return {
        _share(f"words_{low + 1}_to_{high}", f"{low + 1} to {high}"): (words > low)
        & (words <= high)
        for low, high in itertools.pairwise([words.min() - 1, *tops])
    }


def accuracy_on(entry: Entry, subset: np.ndarray) -> float | None:
    return float(entry.correct[subset].mean()) if subset.any() else None


def analysis_tables(study: Study) -> Iterator[Table]:
    if study.classifiers:
        if sets := conflict_sets(study):
            note = (
                "A review is conflicting where review_pool and summary_pool disagree, and in the "
                "union set where one of the two is then right."
            )
            yield _by_subset(study, "figure4", "Figure 4: conflicting reviews", note, sets)
        title, note = "Figure 5: review length", "By the review's words, before any is cut off."
        yield _by_subset(study, "figure5", title, note, length_sets(study))
        if study.example.results["summaries"] == "real":
            yield _stated_ratings(study)
    if study.summarizers:
        yield from _summarizer_tables(study)


def confusion(entry: Entry) -> np.ndarray:
    """int[true, predicted], summed over seeds."""
    return np.sum([run.results["test"]["confusion"] for run in entry.runs], axis=0)


def data_tables(study: Study) -> Iterator[Table]:
    """The numbers behind the confusion matrices and the learning curves, for CSV alone."""
    predicted = [f"predicted_{stars}" for stars in range(1, STARS + 1)]
    counts: list[dict[str, Cell]] = [
        {"model": entry.label, "true_rating": stars, **dict(zip(predicted, row, strict=True))}
        for entry in study.classifiers
        for stars, row in enumerate(confusion(entry).tolist(), 1)
    ]
    curves = [
        {"model": entry.label, "seed": run.results["seed"], **record}
        for entry in study.classifiers + study.summarizers
        for run in entry.runs
        for record in run.dev_log
    ]
    for name, keys, rows in (
        ("confusion", ["model", "true_rating", *predicted], counts),
        ("learning_curves", ["model", "seed", "step", "loss", "accuracy", "rouge_l"], curves),
    ):
        yield Table(name, "", "", [Column(key, key) for key in keys], rows)


def _share(key: str, heading: str) -> Column:
    return Column(key, heading, "{:.1%}")


def _by_subset(study: Study, name: str, title: str, note: str, subsets: Subsets) -> Table:
    sizes: dict[str, Cell] = {column.key: float(rows.mean()) for column, rows in subsets.items()}
    rows = [{"model": "share of the test set", **sizes}] + [
        {"model": entry.label, **{c.key: accuracy_on(entry, rows) for c, rows in subsets.items()}}
        for entry in study.classifiers
    ]
    return Table(name, title, f"Test accuracy. {note}", [MODEL, *subsets], rows)


def _stated_ratings(study: Study) -> Table:
    stated = study.example.column("summary_states_rating")
    subsets = {
        _share("all", "All"): np.ones_like(stated),
        _share("stated", "Such titles"): stated,
        _share("others", "The others"): ~stated,
    }
    note = 'A title such as "Five Stars" or "1 star" gives the rating away.'
    return _by_subset(study, "stated_ratings", "Titles that state the rating", note, subsets)


def _summarizer_tables(study: Study) -> Iterator[Table]:
    rouge = [Column(f"rouge_{n.lower()}", f"ROUGE-{n}", "{:.2%}") for n in "12L"]
    columns = [MODEL, Column("parameters", "Parameters", "{:,}"), *rouge]
    columns += [
        Column("rouge_l_low", "95% interval", "{:.2%} to {rouge_l_high:.2%}"),
        Column("rouge_l_high", ""),
        _share("distinct_share", "Distinct outputs"),
    ]
    first = study.summarizers[0].runs[0].results["test"]
    rows: list[dict[str, Cell]] = [
        {"model": f"the review's first {first['lead']['words']} words", **first["lead"]}
    ]
    for entry in study.summarizers:
        row: dict[str, Cell] = {"model": entry.label}
        row["parameters"] = entry.runs[0].results["parameters"]
        row |= {key: entry.mean(key) for key in [*(c.key for c in rouge), "distinct_share"]}
        by_seed = [[line.get("rouge_l", np.nan) for line in run.predictions] for run in entry.runs]
        row["rouge_l_low"], row["rouge_l_high"] = study.resampler.interval(np.mean(by_seed, 0))
        rows.append(row)
    note = "F1 against the real test summaries, without stemming. The interval is ROUGE-L's."
    yield Table("summarizer", "The summarizer", note, columns, rows)
    columns = [Column("summary", "Summary"), _share("share", "Share of outputs")]
    title, note = "Its commonest outputs", "On the test set, from the first seed."
    yield Table("commonest_summaries", title, note, columns, first.get("commonest", []))
