import json

import numpy as np
import openpyxl

from revsum_jax.training.audit import disagreement
from tests.support import distinct_rows, write_rows


def test_moved_ratings_come_first_in_the_workbook(hub, revsum, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [row | {"order": f"=A{n}"} for n, row in enumerate(distinct_rows(300), 1)]
    moved = [n for n, row in enumerate(rows, 1) if row["overall"] in (1, 5)][:10]
    for number in moved:
        rows[number - 1]["overall"] = 6 - rows[number - 1]["overall"]
    write_rows(tmp_path / "shop.jsonl", [*rows, {"reviewText": "???", "overall": 3}])
    printed = revsum("audit", "shop.jsonl", "--start-from", hub, "--keep", "order")
    headings, *lines = openpyxl.load_workbook("shop_audit.xlsx").active.values
    ranked = [dict(zip(headings, line, strict=True)) for line in lines]
    assert sorted(line["row"] for line in ranked) == list(range(1, 301))
    assert len({line["row"] for line in ranked[:10]} & set(moved)) >= 8
    doubts = [line["disagreement"] for line in ranked]
    assert doubts == sorted(doubts, reverse=True)
    for line in ranked:
        row = rows[line["row"] - 1]
        given = row["order"], row["overall"], row["reviewText"]
        assert (line["order"], line["given_rating"], line["review"]) == given
    assert printed.splitlines()[1].split()[0] == str(ranked[0]["row"])


def test_neither_a_review_nor_its_copies_teach_its_judge(hub, revsum, tmp_path):
    def judged(rating):
        first, *others = distinct_rows(60)
        copy = first | {"overall": rating, "reviewText": first["reviewText"].upper()}
        path = write_rows(tmp_path / "a.jsonl", [first | {"overall": rating}, *others, copy])
        lines = map(
            json.loads, revsum("audit", path, "--start-from", hub, "--output", "-").splitlines()
        )
        return {line["row"]: line["expected_rating"] for line in lines}

    low, high = judged(1), judged(5)
    assert low[1] == high[1] == low[61] == high[61]
    assert low != high


def test_a_model_that_learned_the_reviews_may_not_judge_them(adapted, refusal, tmp_path):
    flags = "--start-from", adapted / "run", "--output", tmp_path / "a.csv"
    assert "can't judge them" in refusal("audit", adapted / "reviews.jsonl", *flags)
    assert not list(tmp_path.iterdir())


def test_it_reads_the_columns_that_its_run_remembers(hub, revsum, tmp_path):
    rows = [
        {"review": "agent's note", "blurb": x["reviewText"], "stars": x["overall"]}
        for x in distinct_rows(40)
    ]
    old, new = (
        write_rows(tmp_path / "old.jsonl", rows[:20]),
        write_rows(tmp_path / "new.jsonl", rows[20:]),
    )
    revsum(
        "train", old, "--start-from", hub, "--review-column", "blurb", "--workdir", tmp_path / "run"
    )
    lines = revsum("audit", new, "--start-from", tmp_path / "run", "--output", "-").splitlines()
    assert {json.loads(line)["review"] for line in lines} == {row["blurb"] for row in rows[20:]}


def test_disagreement_is_the_share_of_slips_among_such_ratings():
    rng, shares, count = np.random.default_rng(0), [0.01, 0.01, 0.03, 0.35, 0.6], 400_000
    ratings, slipped = rng.choice(range(1, 6), count, p=shares), rng.random(count) < 0.03
    for row in np.flatnonzero(slipped):
        ratings[row] = rng.choice([x for x in range(1, 6) if abs(x - ratings[row]) >= 2])
    expected = [slipped[ratings == stars].mean() for stars in range(1, 6)]
    actual = disagreement(np.tile(shares, (5, 1)), np.arange(1, 6))
    np.testing.assert_allclose(actual, expected, atol=0.015)
