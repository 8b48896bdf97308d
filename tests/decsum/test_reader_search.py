import itertools
import re

import numpy as np
import pytest

import revsum_jax
from revsum_jax.decsum import reader_search
from revsum_jax.decsum.document import read_documents
from revsum_jax.decsum.opinions import STANCES, OpinionReader, Opinions
from revsum_jax.decsum.sentence_vectors import SentenceVectors, word_vectors
from revsum_jax.decsum.settings import SENTENCE_MODEL, Settings
from revsum_jax.decsum.wording import independence
from tests.decsum.support import mean_sentiment

KETTLE = [
    "The kettle boils fast. I keep mine beside the toaster.",
    "This kettle boils fast and is quiet. But that was expected.",
    "Our kettle boils really fast. The handle feels solid.",
    "The lid broke in a month. My aunt visited in June.",
    "The flimsy lid broke. The kettle boils water fast.",
]


def opinions_of(reviews, vectors=word_vectors):
    return OpinionReader(vectors, 3)(read_documents([reviews], mean_sentiment))[0]


def select(reviews, **settings):
    return revsum_jax.load_selector(mean_sentiment, gamma=0, **settings).select([reviews])[0]


def test_it_takes_the_shared_verdict_of_each_side_and_counts_its_reviews():
    line = select(KETTLE, sentences=2)
    by_stance = dict(
        zip(line["stances"], zip(line["sentences"], line["support"], strict=True), strict=True)
    )
    assert "boils" in by_stance["for"][0]
    assert "lid broke" in by_stance["against"][0]
    assert (by_stance["for"][1], by_stance["against"][1]) == (4, 2)


def test_a_review_supports_a_point_once_and_neither_a_repeat_nor_an_opponent_does():
    reviews = [
        "The strap feels solid.",
        "The strap feels solid and safe. The strap feels solid to me.",
        "The strap feels solid and safe. The strap feels solid to me.",
        "The strap feels flimsy and broke.",
        "The case feels solid.",
    ]

    def by_subject(texts):
        return np.array([[1.0, 0] if "strap" in text else [0, 1.0] for text in texts])

    [document] = read_documents([reviews], mean_sentiment)
    undecided = np.full((len(document.sentences), 3), 1 / 3)
    opinions = Opinions(document, by_subject(document.sentences), undecided, 3)
    assert opinions.support([0, 5, 6]).tolist() == [2, 1, 1]
    assert [each.tolist() for each in opinions.alike([0])] == [[1]]


@pytest.mark.parametrize(
    "needy",
    [
        "But the soup was cold.",
        "He brought the soup cold.",
        "the soup was cold.",
        "Was the soup cold?",
        "The soup (was cold.",
        "It was cold.",
        "I really love this place!",
    ],
)
def test_a_sentence_that_needs_its_review_counts_for_less(needy):
    alone = [
        "The soup was cold.",
        "Soup was cold.",
        "So-so soup, served cold.",
        "Суп был холодным.",
    ]
    *others, own = independence([[sentence] for sentence in [*alone, *alone, needy]])
    assert own < 1 == min(others)


def test_a_closer_match_counts_only_beyond_the_model_s_error():
    opinions, settings = opinions_of(KETTLE), Settings(sentences=2, alpha=100)
    document, asked = opinions.document, []

    def gaps(first, others):
        def decision(texts):
            asked[:] = texts
            return document.prediction + np.array([first] + [others] * (len(texts) - 1))

        [chosen] = reader_search.search([opinions], decision, settings, error=0.3)
        return asked.index(document.text(chosen))

    assert gaps(0.29, 0) == 0
    assert gaps(0.4, 0.29) == 1


def test_the_share_of_complaints_follows_the_reviews():
    parts = ["lid", "handle", "spout", "switch", "base", "filter", "cord", "hinge"]

    def complaints(unhappy):
        verdicts = ["is flimsy and broke"] * unhappy + ["feels solid and sturdy"] * (8 - unhappy)
        line = select([f"The {x} {y}." for x, y in zip(parts, verdicts, strict=True)], sentences=4)
        return line["stances"].count("against")

    assert [complaints(unhappy) for unhappy in (0, 2, 4, 6, 8)] == [0, 1, 2, 3, 4]


def test_the_scale_of_a_function_makes_no_difference():
    scaled = revsum_jax.load_selector(lambda x: 40 * mean_sentiment(x) - 7, gamma=0, words=15)
    [line] = scaled.select([KETTLE])
    assert line["sentences"] == select(KETTLE, words=15)["sentences"]
    assert line["prediction_full"] == pytest.approx(40 * mean_sentiment(["\n".join(KETTLE)])[0] - 7)


@pytest.mark.parametrize(("words", "sentences"), [*itertools.product((4, 11, 200), (None, 1, 3))])
def test_the_budget_is_never_exceeded(words, sentences):
    chosen = select(KETTLE, words=words, sentences=sentences)["sentences"]
    assert 0 < len(" ".join(chosen).split()) <= words
    assert len(chosen) <= (sentences or words)


def test_all_reviews_are_read_unless_a_sample_is_spread_over_them():
    reviews, read = [f"Kettle number {n} boils fast." for n in range(400)], set()

    def noting(texts):
        read.update(int(n) for text in texts for n in re.findall(r"\d+", text))
        return mean_sentiment(texts)

    [line] = revsum_jax.load_selector(noting, gamma=0, sample=4).select([[None, *reviews]])
    assert read == {50, 150, 250, 350}
    assert (line["reviews_read"], line["reviews_total"]) == (4, 401)
    assert [reviews[place - 1] for place in line["reviews"]] == line["sentences"]
    assert select(reviews)["reviews_read"] == 400


@pytest.mark.hub
def test_the_published_model_tells_verdicts_from_asides_and_finds_paraphrases():
    stances = {
        "The tuner is accurate and easy to read.": "for",
        "This tuner is precise, with a very readable display.": "for",
        "The tuner is inaccurate and hard to read, and it broke.": "against",
        "I always wind my leads in loops after a gig.": "neither",
    }
    opinions = opinions_of(list(stances), SentenceVectors(SENTENCE_MODEL))
    assert [STANCES[each] for each in opinions.stances] == list(stances.values())
    assert opinions.support(range(4)).tolist() == [2, 2, 1, 1]
