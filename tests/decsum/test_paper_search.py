import functools
import itertools
import math

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

import revsum_jax
from revsum_jax.decsum import baselines, losses
from revsum_jax.decsum.bart import within_budget
from revsum_jax.decsum.document import read_documents
from revsum_jax.decsum.paper_search import search
from revsum_jax.decsum.settings import Settings
from revsum_jax.errors import UserError
from tests.decsum.support import decision, vectors

WEIGHTS = [*filter(any, itertools.product((1, 0), repeat=3)), (0.5, 2, 3)]
paper = functools.partial(Settings, objective="paper")


def reviews(seed, sentences=8):
    rng = np.random.RandomState(seed)
    texts = [f"Item{n} {'very ' * rng.randint(6)}fine." for n in range(sentences)]
    return [" ".join(texts[:3]), " ".join(texts[3:])]


def paper_terms(document, chosen, slack=0):
    texts = [document.sentences[index] for index in chosen]
    gap = abs(decision([" ".join(texts)])[0] - document.prediction)
    distance = wasserstein_distance(decision(texts), decision(document.sentences))
    own = vectors(texts)
    nearest = [max((a @ b for b in np.delete(own, i, 0)), default=0) for i, a in enumerate(own)]
    return np.array([math.log(gap + slack + 1e-6), math.log(distance + 1e-6), sum(nearest)])


def test_wasserstein_matches_scipy_with_and_without_ties():
    rng = np.random.RandomState(0)
    for count, size, digits in itertools.product((1, 2, 7, 60), (1, 3, 7, 12), (0, 9)):
        population, samples = rng.randn(count).round(digits), rng.randn(9, size).round(digits)
        expected = [wasserstein_distance(row, population) for row in samples]
        np.testing.assert_allclose(losses.wasserstein(samples, population), expected, atol=1e-12)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("budget", [{"words": 14}, {"sentences": 3}, {"words": 12, "sentences": 2}])
def test_a_wide_beam_finds_the_best_of_all_finished_sets(weights, budget):
    alpha, beta, gamma = weights
    settings = paper(alpha=alpha, beta=beta, gamma=gamma, beam_size=1000, **budget)
    documents = read_documents([reviews(seed) for seed in range(3)], decision)
    found = search(documents, decision, vectors, settings)
    for document, chosen in zip(documents, found, strict=True):
        words = [len(sentence.split()) for sentence in document.sentences]
        allowed = [
            set(subset)
            for size in range(1, budget.get("sentences", 8) + 1)
            for subset in itertools.combinations([i for i in range(8) if words[i] >= 3], size)
            if sum(words[i] for i in subset) <= budget.get("words", 1000)
        ]
        finished = [sorted(a) for a in allowed if not any(a < b for b in allowed)]
        assert chosen == min(finished, key=lambda each: paper_terms(document, each) @ weights)


@pytest.mark.parametrize(("beta", "first_by"), [(1, 1), (0, 0)])
def test_a_beam_of_one_is_greedy_after_the_first_sentence_rule(beta, first_by):
    [document] = read_documents([reviews(5, sentences=14)], decision)
    options = np.flatnonzero(document.words >= 3).tolist()
    chosen = [min(options, key=lambda index: paper_terms(document, [index])[first_by].round(9))]
    deviation = np.std(decision(document.sentences))
    for slack in (deviation, deviation, 0):
        sets = [sorted([*chosen, index]) for index in options if index not in chosen]
        chosen = min(sets, key=lambda each: paper_terms(document, each, slack) @ (1, beta, 1))
    settings = paper(sentences=4, beta=beta, beam_size=1)
    assert search([document], decision, vectors, settings) == [chosen]


def test_an_unfinished_set_s_lucky_match_does_not_take_the_beam():
    scores = {"Middling in all.": 3, "Middling once more.": 3.01, "Bad all round.": 1.5}
    scores |= {"Bad once more.": 1.5, "Good all round.": 4.5, "Good once more.": 4.5}

    def mean_score(texts):
        return np.array([np.mean([scores[s] for s in scores if s in text]) for text in texts])

    def exact_for_the_middling_pair(texts):
        pair = np.array(texts) == "Middling in all. Middling once more."
        return np.where(pair, np.mean([*scores.values()]), mean_score(texts))

    documents = read_documents([[" ".join(scores)]], mean_score)
    settings = paper(sentences=3, gamma=0, alpha=0.2, beam_size=1)
    [chosen] = search(documents, exact_for_the_middling_pair, vectors, settings)
    assert sorted(documents[0].scores[chosen].round(1)) == [1.5, 3, 4.5]


def test_the_groups_share_each_step_s_call_and_no_set_is_asked_twice():
    calls = []

    def counting(texts):
        calls.append(texts)
        return decision(texts)

    documents = read_documents([reviews(0), [text.lower() for text in reviews(1)]], decision)
    together = search(documents, counting, vectors, paper(sentences=3))
    assert len(calls) == 2  # Single sentences were scored when they were read.
    assert all(len(set(texts)) == len(texts) for texts in calls)
    assert together == [search([d], decision, vectors, paper(sentences=3))[0] for d in documents]


@pytest.mark.parametrize("objective", ["paper", "reader"])
def test_degenerate_groups_give_finite_and_sensible_extracts(objective):
    selector = revsum_jax.load_selector(
        lambda texts: [3] * len(texts), objective=objective, words=8, gamma=0
    )
    one, twice, equal, empty, none, short, long = selector.select(
        [
            ["Only this one here."],
            ["The soup was cold. The soup was cold.", "The soup was cold."],
            [None, "First comes this one. Second comes that one.", "Third comes another one."],
            ["", None],
            [],
            ["Wow. So good."],
            ["This sentence has a few more than eight words in it."],
        ]
    )
    assert one["sentences"] == ["Only this one here."]
    assert twice["sentences"] == ["The soup was cold."]
    assert (equal["scores"], equal["prediction_full"], equal["prediction_summary"]) == (
        [3, 3],
        3,
        3,
    )
    if objective == "paper":
        assert equal["sentences"] == ["First comes this one.", "Second comes that one."]
        assert equal["reviews"] == [1, 1]
    assert [(each["sentences"], each["reason"]) for each in (empty, none, short, long)] == [
        ([], "the reviews have no text"),
        ([], "the reviews have no text"),
        ([], "no sentence has 3 words"),
        ([], "no sentence fits the budget"),
    ]


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (lambda texts: [float("nan")] * len(texts), {}, "gave nan for 'A fine day"),
        (lambda texts: 3, {}, "one number for each"),
        (lambda texts: texts, {}, "must return numbers"),
        (decision, {"words": 0}, "words must be greater than 0"),
        (decision, {"beta": -1}, "beta must be greater than or equal to 0"),
    ],
)
def test_a_bad_function_or_setting_is_named(function, settings, message):
    with pytest.raises(UserError, match=message):
        revsum_jax.load_selector(function, **settings).select([["A fine day out."]])


def test_a_ranking_takes_what_fits_and_can_block_trigrams():
    texts = ["We ate the fish pie. Ugh. They ate the fish too.", "This one is much too long."]
    [document] = read_documents([[*texts, "Back again soon."]], decision)
    merits, settings = np.array([3.0, 9, 2, 1, 0]), paper(words=10)
    assert baselines.fill(document, merits, settings) == [0, 2]
    assert baselines.fill(document, merits, settings, block_trigrams=True) == [0, 4]
    assert baselines.fill(document, *baselines.by_place([document]), paper(sentences=1)) == [0]


def test_an_abstractive_summary_is_cut_to_the_budget():
    summary = "The food is good. The wait is very long. Go."
    assert within_budget(summary, paper(words=8)) == ["The food is good."]
    assert within_budget(summary, paper(words=2)) == ["The food"]
    assert within_budget(summary, paper(sentences=2))[1:] == ["The wait is very long."]
