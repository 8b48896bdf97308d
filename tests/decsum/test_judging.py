import itertools
import json

import numpy as np
import pytest
from scipy.stats import pearsonr

from revsum_jax.decsum.judging import pair_accuracy, verdict
from tests.decsum.checkpoints import add_sentence_modules, save_checkpoint
from tests.decsum.support import noise, yelp_rows
from tests.support import write_rows


def by_listing_pairs(guesses, futures):
    pairs = itertools.permutations(zip(guesses, futures, strict=True), 2)
    return np.mean([(a > b) + (a == b) / 2 for (a, high), (b, low) in pairs if high > low])


def test_pair_accuracy_matches_a_list_of_the_pairs_with_ties_on_both_sides():
    guesses, futures = np.random.RandomState(0).randint(6, size=(2, 40))
    for each in (guesses, futures, guesses + futures, -futures, 0 * futures):
        assert pair_accuracy(each, futures) == pytest.approx(by_listing_pairs(each, futures))
    assert list(verdict(guesses[:1], futures[:1], futures[:1]).values()) == [None, None]


@pytest.mark.slow
def test_the_judge_rates_the_extracts_that_select_prints(revsum, refusal, trained_run, tmp_path):
    rows = sorted(yelp_rows(12, 6), key=lambda row: row["date"])
    rows = [row | {"text": f"{row['text']} So ends {row['review_id']}."} for row in rows]  # New.
    save_checkpoint(tmp_path / "bert", "bert")
    add_sentence_modules(tmp_path / "bert")
    (tmp_path / "f.py").write_text("from tests.decsum.support import decision")
    flags = [trained_run, write_rows(tmp_path / "y.json", rows), "--first-reviews", 3]
    flags += ["--words", 20, "--sentence-model", tmp_path / "bert"]
    evaluate = ["decsum", "evaluate", *flags, "--future-reviews", 6, "--judge"]
    result = json.loads(revsum(*evaluate, f"{tmp_path}/f.py:decision", "--json"))

    lines = [json.loads(line) for line in revsum("decsum", "select", *flags).splitlines()]
    stars = np.array([[x["stars"] for x in rows if x["business_id"] == y["id"]] for y in lines])
    guesses = [noise(" ".join(line["sentences"])) for line in lines]
    ours = result["methods"]["decsum"]
    assert ours["judge_correlation"] == pytest.approx(pearsonr(guesses, stars[:, :3].mean(1))[0])
    assert ours["judge_pair_accuracy"] == pytest.approx(by_listing_pairs(guesses, stars.mean(1)))
    assert list(result["methods"]) == ["decsum", "random", "lead"]

    table = revsum(*evaluate, f"{tmp_path}/f.py:decision")
    assert f"{result['full_text_judge_correlation']:.3f}" in table.partition("\nfull text")[2]
    revsum("export", trained_run, tmp_path / "copy")
    assert "Name another one" in refusal(*evaluate, tmp_path / "copy")
