import json

import numpy as np
import pytest
from scipy.special import softmax

import revsum_jax
from revsum_jax.cli import explanations, main
from revsum_jax.inference.explainer import Explainer
from revsum_jax.reading.records import Review
from tests import equations
from tests.study.support import Page
from tests.support import saved_trees

REVIEW, SUMMARY = "The xylophone is not bad, I love everything about it.", "Love it"


@pytest.fixture(scope="module")
def predictor(trained_run):
    return revsum_jax.load(trained_run, batch_size=1)


@pytest.fixture(scope="module")
def explainer(predictor):
    return Explainer(predictor)


def test_weights_are_equation_3_summed_over_each_words_pieces(explainer, predictor, trained_run):
    explanation = explainer.explain(Review(REVIEW, SUMMARY))
    assert predictor.predict([REVIEW], [SUMMARY])[0].items() <= explanation.items()

    best_step = json.loads((trained_run / "results.json").read_text())["best_step"]
    params, tokenizer = (
        saved_trees(trained_run, best_step)["params"],
        predictor.run.vocabulary.tokenizer,
    )
    review, summary = (
        equations.bilstm(np.asarray(params["embedding"]["table"])[ids], params[name])
        for ids, name in zip(
            tokenizer.encode([REVIEW, SUMMARY]), ["review_lstm_0", "summary_lstm"], strict=True
        )
    )
    pieces = tokenizer._processor.encode(REVIEW, out_type=str)
    starts = [index for index, piece in enumerate(pieces) if piece.startswith("▁")]
    assert len(pieces) > len(starts) == len(REVIEW.split())
    assert [each["head"] for each in explanation["attention"]] == [1, 2]
    for head, heat_map in enumerate(explanation["attention"]):
        query, key = (np.asarray(params["attention_0"][name])[:, head] for name in ("query", "key"))
        by_piece = softmax(review @ query @ (summary.mean(axis=0) @ key) / np.sqrt(query.shape[1]))
        expected = np.add.reduceat(by_piece, starts)
        assert heat_map["words"] == REVIEW.split()
        np.testing.assert_allclose(heat_map["weights"], expected, atol=0.02)
        weights = np.array(heat_map["weights"])
        rescaled = 100 * (weights - weights.min()) / np.ptp(weights)
        np.testing.assert_allclose(heat_map["scores"], rescaled, atol=0.06)


@pytest.mark.parametrize(
    ("review", "summary", "scores"),
    [("good", "", [100]), ("", "good", [100]), ("good good", "", [0, 0])],
)
def test_one_word_and_even_attention(explainer, review, summary, scores):
    assert explainer.explain(Review(review, summary))["attention"][0]["scores"] == scores


def test_no_text_has_no_rating_to_explain(explainer, revsum, trained_run, tmp_path):
    explanation = explainer.explain(Review("", ""))
    assert [explanation[key] for key in ("rating", "reason", "attention")] == [None, "no_text", []]
    assert "no rating (no_text)" in revsum("explain", trained_run, "--review", "")
    revsum("explain", trained_run, "--review", "", "--html", tmp_path / "a.html")
    assert "no rating (no_text)" in (tmp_path / "a.html").read_text()


def test_words_that_the_limit_cuts_have_no_score(explainer, predictor):
    scores = explainer.explain(Review(" ".join(["good"] * 99), SUMMARY))["attention"][0]["scores"]
    limit = predictor.run.vocabulary.review_limit
    read = [True] * (limit - limit // 2) + [False] * (99 - limit) + [True] * (limit // 2)
    assert [score is not None for score in scores] == read


def test_the_terminal_marks_words_from_50_up_and_takes_no_control_code():
    heat_map = {"name": "layer 1", "head": 1, "text": "review"}
    heat_map |= {"words": ["a", "b", "c\x1b[2J", "d"], "scores": [49.9, 50, 100, None]}
    explanation = {"model": "m", "rating": 5, "probabilities": [1], "summary": "\x07"}
    parts = zip(heat_map["words"], [0.04, -0.5, 1, None], strict=True)
    effects = {"unit": "word", "review": [{"text": word, "effect": x} for word, x in parts]}
    text = explanations.as_text(
        explanation | {"attention": [heat_map], "effects": effects}, colour=False
    )
    shown = [r"Summary: \x07", r"  a [b -0.50] [c\x1b[2J +1.00] d", r"  a [b 50] [c\x1b[2J 100] d"]
    assert text.splitlines()[1::2] == shown


@pytest.mark.parametrize("unit", ["word", "sentence"])
def test_an_effect_is_what_the_expected_rating_loses_without_that_part(explainer, predictor, unit):
    review = "The sound is superb. It broke on the first day."
    effects = explainer.explain(Review(review, SUMMARY), unit)["effects"]
    parts = [each["text"] for each in effects["review"]]
    assert (" ".join(parts), len(parts)) == (review, 10 if unit == "word" else 2)
    shorter = [" ".join(parts[:n] + parts[n + 1 :]) for n in range(len(parts))]
    titles = [SUMMARY] * (1 + len(parts)) + ["it" if unit == "word" else ""]
    whole, *without = (
        x["expected_rating"] for x in predictor.predict([review, *shorter, review], titles)
    )
    found = [each["effect"] for each in (*effects["review"], effects["summary"][0])]
    np.testing.assert_allclose(found, whole - np.array(without), atol=1e-3)
    if unit == "sentence":
        assert found[0] > 0 > found[1]


def test_a_long_review_goes_by_sentence_and_its_unread_middle_has_no_effect(explainer):
    effects = explainer.explain(Review("It is very good. " * 30, ""))["effects"]
    unread = [each["effect"] is None for each in effects["review"]]
    assert (effects["unit"], unread[0], unread[15], unread[-1]) == ("sentence", False, True, False)


def test_the_page_shows_markup_as_text(trained_run, tmp_path):
    review = "<script>alert(1)</script> &lt;img/src=x/onerror=e()&gt; {{7*7}} café"
    page = tmp_path / "page.html"
    flags = ["--review", review, "--summary", "</bdi><script>", "--html", str(page)]
    assert main(["explain", str(trained_run), *flags]) == 0
    parsed = Page(page)
    assert parsed.is_inert()
    assert {"<script>alert(1)</script>", "{{7*7}}", "café", "</bdi><script>"} <= {*parsed.texts}
    assert min(int(each["title"]) for tag, each in parsed.tags if tag == "mark") >= 50
