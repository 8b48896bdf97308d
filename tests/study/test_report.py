import csv
import shutil

import numpy as np
import pytest
from markdown_it import MarkdownIt

from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.runs.folder import Manifest, RunFolder
from revsum_jax.scoring.rouge import Rouge, summary_scores
from revsum_jax.study.paper_tables import paper_tables
from revsum_jax.study.report import write_report
from revsum_jax.study.saved import load_studies
from revsum_jax.system.pages import as_markdown
from tests.study.support import REVIEWS, Page, right_on, save_files, save_run

HOSTILE = '=1+1 <script>alert(1)</script> | *a* [b](c) _d_ <img src=x onerror="e()"> &amp;'


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweep")
    named = {"data": HOSTILE}
    save_run(root / "a", "review_centric", right_on(range(40)), **named)
    save_run(root / "b", "review_centric", right_on(range(36)), seed=1, **named)
    save_run(root / "c", "review_pool", right_on(range(12)), **named)
    save_run(root / "d", "summary_pool", right_on(range(8, 16))[:32] + [3] * 8, **named)
    save_run(root / "e", "coattn_concat", right_on(range(1, 40)), layers=2, **named)
    save_run(root / "f", "summary_centric", right_on(range(20)), **named)
    save_run(root / "g", "review_centric", right_on(range(30)), summaries="generated", **named)
    generated = ["fine"] * 10 + [HOSTILE] * 30
    scores = summary_scores(zip(REVIEWS, generated, strict=True))
    rows = [
        {"true_rating": 5, "review_words": index + 1, "product": review.product}
        | Rouge()(review.summary, generated[index])
        for index, review in enumerate(REVIEWS)
    ]
    save_files(root / "h", {"model": "pointer_generator", "layers": 1, "test": scores}, rows)
    write_report([root], root / "report")
    return root


def table(sweep, name):
    with (sweep / "report" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def numbers(row, *keys):
    return pytest.approx([float(row[key]) for key in keys], abs=1e-6)


def test_table_3_averages_seeds_and_tells_a_gap_from_noise(sweep):
    rows = table(sweep, "table3")
    assert list(rows) == [
        *("always 5-star", "summary_pool", "review_pool", "coattn_concat_2layers", "review_centric")
    ]
    keys = ("accuracy", "seeds", "worst_seed", "best_seed", "mae", "parameters")
    assert numbers(rows["review_centric"], *keys) == [0.95, 2, 0.9, 1, 0.05, 1234]
    assert numbers(rows["review_pool"], "accuracy", "gap") == [0.3, -0.65]
    # Seven products differ, all one way, which two of 2**7 swaps match.
    assert float(rows["review_pool"]["p"]) == pytest.approx(2 / 2**7, abs=0.005)
    assert [rows[name]["verdict"] for name in list(rows)[2:]] == ["worse", "noise", ""]
    assert {row["published"] for row in rows.values()} == {""}


def test_tables_4_and_5_have_their_own_rows_and_reference(sweep):
    assert numbers(table(sweep, "table4")["review_pool"], "gap") == [0.3 - 0.75]
    assert list(table(sweep, "table5"))[1:] == ["summary_centric", "review_centric"]


def test_subsets_match_a_count_by_hand(sweep):
    # The two disagree on rows 0-7, 12-15 and 32-39; in the last of these both are wrong.
    sets, rows = ("non_conflicting", "conflicting", "union"), table(sweep, "figure4")
    assert numbers(rows["share of the test set"], *sets) == [0.5, 0.5, 0.3]
    assert numbers(rows["review_pool"], *sets) == [4 / 20, 8 / 20, 8 / 12]
    assert numbers(rows["review_centric"], *sets) == [1, 0.9, 1]
    by_length = table(sweep, "figure5")["review_pool"]
    assert numbers(by_length, "words_1_to_8", "words_9_to_16", "words_33_to_40") == [1, 0.5, 0]
    by_title = table(sweep, "stated_ratings")
    assert numbers(by_title["share of the test set"], "stated") == [0.25]
    assert numbers(by_title["coattn_concat_2layers"], "stated", "others") == [0.9, 1]
    assert numbers(table(sweep, "confusion")["review_centric"], "predicted_4") == [4]
    assert numbers(table(sweep, "summarizer")["pointer_generator"], "rouge_l") == [7 / 40]


def test_users_text_stays_text_in_the_page_the_csv_and_the_markdown(sweep):
    page = Page(sweep / "report" / "report.html")
    assert page.is_inert()
    assert page.texts.count(HOSTILE) == 3
    assert sum(tag == "img" for tag, _ in page.tags) == 4
    assert f"'{HOSTILE}" in table(sweep, "commonest_summaries")
    assert as_markdown(HOSTILE) in (sweep / "report" / "tables.md").read_text(encoding="utf-8")
    [inline] = MarkdownIt().parseInline(as_markdown(HOSTILE))
    assert [(token.type, token.content) for token in inline.children] == [("text", HOSTILE)]


@pytest.mark.parametrize(
    ("split", "reviews", "expected"),
    [("paper", 296_290, 0.761), ("random", 296_290, None), ("paper", 3000, None)],
)
def test_published_figures_stand_only_beside_the_papers_own_data(
    tmp_path, split, reviews, expected
):
    corpus = {"reviews": reviews, "review_words": 80, "summary_words": 4}
    named = {"data": "reviews_Sports_and_Outdoors_5.json.gz", "corpus": corpus, "split": split}
    save_run(tmp_path / "a", "review_centric", right_on(range(9)), **named)
    [study] = load_studies([tmp_path])
    _, table_3 = paper_tables(study)
    assert table_3.rows[-1].get("published") == pytest.approx(expected)


def test_runs_that_differ_in_more_than_their_seeds_are_compared(tmp_path):
    runs = {"slow": (1e-4, 0, 10), "slow_again": (1e-4, 1, 12), "quick": (1e-3, 2, 31)}
    for name, (rate, seed, right) in runs.items():
        save_run(tmp_path / name, "review_pool", right_on(range(right)), seed=seed)
        config = with_overrides(Config(), {"seed": seed, "optimizer.learning_rate": rate})
        RunFolder(tmp_path / name).write_manifest(Manifest(config, {}))
    [study] = load_studies([tmp_path / name for name in runs])
    _, (*_, (_, slow, quick)) = paper_tables(study)
    assert (slow["model"], slow["seeds"]) == ("review_pool (slow)", 2)
    assert (quick["model"], quick["verdict"]) == ("review_pool (quick)", "better")
    assert quick["gap"] == pytest.approx(20 / 40)


def test_other_test_sets_are_never_paired(tmp_path):
    save_run(tmp_path / "one" / "a", "review_centric", right_on(range(9)))
    save_run(tmp_path / "two" / "a", "review_pool", right_on(range(9)), REVIEWS[::-1])
    assert [len(study.classifiers) for study in load_studies([tmp_path])] == [1, 1]


def test_unfinished_repeated_and_damaged_runs_are_named(sweep, tmp_path, caplog):
    (tmp_path / "going").mkdir()
    (tmp_path / "going" / "run.json").touch()
    with pytest.raises(UserError, match="no finished run"):
        load_studies([tmp_path])
    assert "going, which hasn't finished" in caplog.text
    copy = shutil.copytree(sweep / "a", tmp_path / "copy")
    [study] = load_studies([sweep / "a", copy])
    assert [entry.folder for entry in study.classifiers] == ["a", "copy"]
    lines = (copy / "test_predictions.jsonl").read_text().splitlines(keepends=True)
    (copy / "test_predictions.jsonl").write_text("".join(lines[:-1]))
    with pytest.raises(UserError, match=r"copy are damaged.*39 predictions for 40"):
        load_studies([copy])


def test_a_real_runs_predictions_give_its_test_score(trained_run):
    [study] = load_studies([trained_run])
    [entry] = study.classifiers
    assert entry.correct.mean() == study.example.results["test"]["accuracy"]
    chosen = study.example.column("probabilities").argmax(axis=1) + 1
    np.testing.assert_array_equal(chosen, study.example.column("rating"))
