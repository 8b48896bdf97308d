import pytest

from revsum_jax.errors import UserError
from revsum_jax.reading.records import Review
from revsum_jax.scoring.rouge import Rouge, summary_scores


def test_rouge_matches_a_count_by_hand():
    # Of 4 and 5 words, 4 are shared, 1 of the pairs, and 2 in order.
    scores = Rouge()("Great strings, low price!", "low price for strings great")
    assert scores == pytest.approx({"rouge_1": 8 / 9, "rouge_2": 2 / 7, "rouge_l": 4 / 9})


def test_letters_outside_ascii_count():
    assert Rouge()("Очень хорошо", "очень плохо")["rouge_l"] == 0.5


def test_scores_cover_rows_with_a_summary_and_give_the_baseline_its_best_length():
    text = "a b c d e f g h i j k l m"
    reviews = [Review(text, "a b c d e"), Review(text, "a b c d e"), Review(text, "")]
    scores = summary_scores(zip(reviews, ["a b c d e", "x", "x"], strict=True))
    assert (scores["count"], scores["rouge_l"], scores["distinct_share"]) == (2, 0.5, 1)
    assert (scores["lead"]["words"], scores["lead"]["rouge_l"]) == (5, 1)
    with pytest.raises(UserError, match="None of the reviews has a summary"):
        summary_scores([(reviews[2], "x")])
