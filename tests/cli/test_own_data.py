"""From a spreadsheet to predictions."""

import csv
import gzip
import json

import pytest

import revsum_jax
from revsum_jax.corpus import synthetic
from revsum_jax.inference.files import every_row, rate_rows
from tests.reading import writers
from tests.support import TINY, amazon_rows, distinct_rows, write_rows

INBOX = [
    ["Ticket", "Title", "Text", "rating"],
    ["007", "Love it", "I love everything about it.\nTrès bon!", "5"],
    ["=HYPERLINK(1)", "@home", "-2+3 it broke;=A1", ""],
    ["-4", "", "", "x"],
]


@pytest.fixture
def inbox(tmp_path):
    with (tmp_path / "inbox.csv").open("w", newline="", encoding="cp1252") as file:
        csv.writer(file, delimiter=";").writerows(INBOX)
    return tmp_path / "inbox.csv", "--encoding", "cp1252"


@pytest.fixture(scope="module")
def expected(trained_run):
    _, titles, texts, _ = zip(*INBOX[1:], strict=True)
    return revsum_jax.load(trained_run).predict(texts, titles)


def test_kept_columns_come_through_as_they_were(revsum, trained_run, inbox, expected):
    shown = revsum("predict", trained_run, *inbox, "--keep", "ticket", "Text", "rating")
    assert [json.loads(line) for line in shown.splitlines()] == [
        {"Ticket": ticket, "Text": text, "input_rating": rating, **prediction}
        for (ticket, _, text, rating), prediction in zip(INBOX[1:], expected, strict=True)
    ]


def test_csv_holds_no_formula(revsum, trained_run, inbox, expected, tmp_path):
    out = tmp_path / "rated.csv"
    revsum("predict", trained_run, "--output", out, *inbox, "--keep", "Ticket", "Title", "Text")
    assert out.read_bytes().startswith(b"\xef\xbb\xbf")
    with out.open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[:6] == ["Ticket", "Title", "Text", "rating", "expected_rating", "probability_1"]
    assert [row[:3] for row in rows] == [
        INBOX[1][:3],
        ["'=HYPERLINK(1)", "'@home", "'-2+3 it broke;=A1"],
        ["-4", "", ""],
    ]
    for row, prediction in zip(rows[:2], expected, strict=False):
        assert int(row[3]) == prediction["rating"]
        assert list(map(float, row[5:10])) == prediction["probabilities"]
    assert (header[10:], rows[2][3:]) == (["truncated", "reason"], [""] * 8 + ["no_text"])


def test_one_review_from_the_command_line(revsum, trained_run, expected):
    shown = json.loads(
        revsum("predict", trained_run, "--review", INBOX[1][2], "--summary", "Love it")
    )
    assert shown["probabilities"] == pytest.approx(expected[0]["probabilities"], abs=1e-2)


def test_a_failed_prediction_leaves_files_as_they_were(refusal, trained_run, inbox, tmp_path):
    before = inbox[0].read_bytes()
    assert "would overwrite" in refusal("predict", trained_run, *inbox, "--output", inbox[0])
    (out := tmp_path / "rated.csv").write_text("earlier")
    output = "--output", out, "--overwrite"
    message = refusal("predict", trained_run, *inbox, *output, "--keep", "id")
    assert "no column 'id'. Its fields are: 'Ticket', " in message
    assert "--encoding" in refusal("predict", trained_run, inbox[0], *output)
    assert (inbox[0].read_bytes(), out.read_text()) == (before, "earlier")
    assert sorted(tmp_path.iterdir()) == [inbox[0], out]


def test_rows_stay_in_order_across_chunks_up_to_a_broken_one(trained_run, tmp_path, monkeypatch):
    monkeypatch.setattr("revsum_jax.inference.inputs.CHUNK_REVIEWS", 7)
    rows = [row | {"n": n} for n, row in enumerate(amazon_rows(30))]
    path, predictor = (
        write_rows(tmp_path / "a.json", [*rows, "{broken"]),
        revsum_jax.load(trained_run),
    )
    answers = []
    with pytest.raises(revsum_jax.UserError, match="line 31: invalid_json"):
        answers.extend(rate_rows(predictor, every_row(path), ["n"]))
    alone = predictor.predict(
        *zip(*((row["reviewText"], row["summary"]) for row in rows), strict=True)
    )
    assert answers == [{"n": n, **prediction} for n, prediction in enumerate(alone)]


@pytest.mark.slow
def test_a_workbook_trains_the_same_model_as_clean_json(revsum, tmp_path):
    reviews = [review[:3] for review in synthetic.reviews(300, 0)]
    writers.LAYOUTS["2014.json"](tmp_path / "a.json", reviews)
    rows = [[text, title, 2 * stars] for text, title, stars in reviews]
    writers.sheets(tmp_path / "a.xlsx", All=[["Export"], ["Comment", "Title", "Mark"], *rows])
    flags = ["--review-column", "comment", "--rating-column", "mark", "--rating-scale", "1-10"]

    def scores(name, *flags):
        run, path = tmp_path / f"run-{name}", f"--config.data.path={tmp_path / name}"
        shown = revsum("train", "--config", TINY, path, "--workdir", run, "--json", *flags)
        return json.loads(shown)["test"]

    assert scores("a.xlsx", *flags) == scores("a.json")


def test_files_that_cannot_be_split_say_what_to_do(refusal, tmp_path, empty_cache):
    def train(path, *flags):
        run = tmp_path / "run"
        return refusal(
            "train", "--config", TINY, "--workdir", run, f"--config.data.path={path}", *flags
        )

    cut = tmp_path / "cut.json.gz"
    cut.write_bytes(gzip.compress("\n".join(map(json.dumps, amazon_rows(3000))).encode())[:-99])
    assert "truncated" in train(cut)
    assert not [path for path in empty_cache.glob("*/*") if path.is_dir()]

    assert "at least 10 rows" in train(write_rows(tmp_path / "few.json", amazon_rows(9)))
    rows = sorted(amazon_rows(6000), key=lambda row: -row["overall"])
    message = train(write_rows(tmp_path / "sorted.json", rows), "--config.data.split=paper")
    assert "seems to be sorted. Pass --config.data.split=random" in message


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
def test_a_blank_row_keeps_its_line(revsum, trained_run, tmp_path, name):
    rows = [["Id", "Text"], [], [1, "I love it"], ["", ""], ["Id", "Text"], [2, "It broke"], [], []]
    writers.sheets(tmp_path / "a.xlsx", A=rows)
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    shown = revsum("predict", trained_run, tmp_path / name, "--keep", "Text")
    answers = [(line["Text"], line.get("reason")) for line in map(json.loads, shown.splitlines())]
    blank = None, "no_text"
    assert answers == [blank, ("I love it", None), blank, blank, ("It broke", None)]


def test_a_run_and_its_export_remember_their_columns(revsum, tmp_path):
    rows = [
        {"Pros": x["reviewText"], "Cons": x["summary"], "Mark": x["overall"]}
        for x in distinct_rows(100)
    ]
    path, run = write_rows(tmp_path / "a.json", rows), tmp_path / "run"
    flags = ["--review-column", "pros", "--review-column", "cons"]
    train = "train", "--config", TINY, f"--config.data.path={path}", "--json"
    results = json.loads(revsum(*train, "--workdir", run, *flags))
    revsum("export", run, tmp_path / "model")
    expected = revsum_jax.load(run).predict([f"{row['Pros']} {row['Cons']}" for row in rows])
    assert (
        list(map(json.loads, revsum("predict", tmp_path / "model", path).splitlines())) == expected
    )
    tuned = json.loads(revsum(*train, "--workdir", tmp_path / "tuned", "--start-from", run))
    assert tuned["corpus"] == results["corpus"]
