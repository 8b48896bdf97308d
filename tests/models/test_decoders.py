import copy
import dataclasses
import functools
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax

from revsum_jax.batch import Tokens
from revsum_jax.layers.linear import Linear
from revsum_jax.layers.next_token import NextToken
from revsum_jax.models import hssc
from tests.models import decoder_equations
from tests.models.decoder_equations import END, START
from tests.models.support import SMALL, randomized, texts_of
from tests.support import random_batch

VOCAB_SIZE, LIMIT = 7, 4  # Three tokens of text, so that most targets can be copied too.
_BATCH = random_batch([9, 1, 4, 6, 3], [4, 2, 1, 3, 0], filler=1)
BATCH = _BATCH._replace(
    **{
        name: text._replace(ids=4 + text.ids % 3)
        for name, text in zip(("review", "summary"), _BATCH, strict=False)
    }
)
TEXTS = texts_of(BATCH)[:4]
MULTI_TASK = {"hssc": decoder_equations.HSSC, "sahssc": decoder_equations.SAHSSC}


def build(name, seed=0, **options):
    config = dataclasses.replace(SMALL, name=name, **options)
    model, params = randomized(config, vocab_size=VOCAB_SIZE, seed=seed)

    @functools.partial(jax.jit, static_argnums=0)
    def call(method, params, *arguments):
        return model.apply({"params": params}, *arguments, method=method)

    return call, params, config


def before_the_end(ids):
    return list(itertools.takewhile(lambda token: token != END, ids.tolist()))


@pytest.mark.parametrize("name", MULTI_TASK)
def test_multi_task_loss_matches_the_equations(name, monkeypatch):
    monkeypatch.setattr(hssc, "_CLASSIFIER_DROPOUT", 0)
    call, params, config = build(name)
    losses = call("objective", params, BATCH, 0).loss
    for row, (review, summary) in enumerate(TEXTS):
        expected = MULTI_TASK[name](params, config, review).loss(summary, BATCH.labels[row])
        assert losses[row] == pytest.approx(expected, rel=1e-4)
    assert np.isfinite(losses).all()


@pytest.mark.parametrize("name", MULTI_TASK)
def test_multi_task_models_rate_their_own_summary_and_never_see_the_real_one(name):
    call, params, config = build(name)
    lengths = set()
    for end_bias in (-9, 0, 9):
        params["next_token"]["bias"][END] = end_bias
        ratings, written = (call(method, params, BATCH) for method in ("predict", "summarize"))
        for row, (review, _) in enumerate(TEXTS):
            decoder = MULTI_TASK[name](params, config, review)
            assert before_the_end(written[row]) == decoder.write(LIMIT)
            np.testing.assert_allclose(np.exp(ratings[row]), decoder.rate(), atol=1e-5)
            lengths.add(len(before_the_end(written[row])))
    assert lengths >= {1, LIMIT}
    blanked = BATCH._replace(summary=Tokens(*map(np.zeros_like, BATCH.summary)))
    np.testing.assert_array_equal(call("predict", params, blanked), ratings)


def test_pointer_generator_loss_matches_the_equations_before_and_with_coverage():
    call, params, config = build("pointer_generator", coverage_after_epochs=1.5)
    for epochs, covering in ((1.4, False), (1.5, True)):
        losses = call("objective", params, BATCH, epochs).loss
        for row, (review, summary) in enumerate(TEXTS):
            decoder = decoder_equations.PointerGenerator(params, config, review, covering)
            assert losses[row] == pytest.approx(decoder.loss(summary), rel=1e-4)
        assert losses[4:].tolist() == [0, 0]  # No summary to learn from.


def test_pointer_generator_gradients_match_the_equations_and_survive_a_saturated_gate():
    call, params, config = build("pointer_generator")
    gradient = jax.jit(jax.grad(lambda params: call("objective", params, BATCH, 0).loss.sum()))

    def loss(params):
        decoder = functools.partial(decoder_equations.PointerGenerator, params, config)
        return sum(decoder(review).loss(summary) for review, summary in TEXTS)

    rng = np.random.default_rng(1)
    direction = jax.tree.map(lambda leaf: 1e-6 * rng.normal(size=leaf.shape), params)
    ahead, behind = (loss(jax.tree.map(move, params, direction)) for move in (np.add, np.subtract))
    predicted = sum(jax.tree.leaves(jax.tree.map(np.vdot, gradient(params), direction)))
    assert predicted == pytest.approx((ahead - behind) / 2, rel=1e-3)

    for log_odds in (-200, 200):
        params["gate"]["bias"][:] = log_odds
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient(params)))


def searched(decoder, beams):
    """A hypothesis at a time."""

    def mean(hypothesis):
        return hypothesis[0] / (len(hypothesis[1]) - 1)

    live, ended = [(0.0, [START], decoder)], []
    while live and not (ended and max(map(mean, ended)) >= mean(live[0])):
        candidates = []
        for total, tokens, state in live:
            state = copy.copy(state)
            log_probabilities = np.log(state.feed(tokens[-1]))
            allowed = [END] * (len(tokens) > 1) + [4, 5, 6] * (len(tokens) <= LIMIT)
            candidates += [(total + log_probabilities[t], [*tokens, t], state) for t in allowed]
        live = []
        for candidate in sorted(candidates, key=lambda each: -each[0]):
            if len(live) < beams:
                (ended if candidate[1][-1] == END else live).append(candidate)
    return max(ended, key=mean)[1][1:-1]


@pytest.mark.parametrize("beams", [1, 3])
def test_batched_beam_search_equals_a_plain_one(beams):
    call, _, config = build("pointer_generator", beam_size=beams)
    lengths = set()
    for seed in range(6):
        _, params, _ = build("pointer_generator", seed)
        params["next_token"]["bias"][END] += seed / 2
        written = call("summarize", params, BATCH)
        for row, (review, _) in enumerate(TEXTS):
            decoder = decoder_equations.PointerGenerator(params, config, review)
            assert before_the_end(written[row]) == searched(decoder, beams)
            lengths.add(len(before_the_end(written[row])))
        assert before_the_end(written[-1]) == []
    assert len(lengths) > 2


def test_a_beam_that_holds_every_hypothesis_finds_the_best_of_all():
    call, params, config = build("pointer_generator", beam_size=200)
    params["next_token"]["bias"][END] += 2
    written = call("summarize", params, BATCH)
    summaries = [s for n in range(LIMIT) for s in itertools.product([4, 5, 6], repeat=n + 1)]
    for row, (review, _) in enumerate(TEXTS):
        first = decoder_equations.PointerGenerator(params, config, review)

        def mean_log_probability(summary, first=first):
            decoder, pairs = copy.copy(first), zip([START, *summary], [*summary, END], strict=True)
            return np.mean([np.log(decoder.feed(token)[target]) for token, target in pairs])

        assert tuple(before_the_end(written[row])) == max(summaries, key=mean_log_probability)


def test_skipping_padding_in_chunks_changes_no_value_or_gradient():
    rng = np.random.default_rng(0)
    states, kernel, bias = (
        rng.normal(size=(9, 70, 4)),
        rng.normal(size=(4, 11)),
        rng.normal(size=11),
    )
    ids, real = (
        rng.integers(11, size=(9, 70)),
        rng.random((9, 70)) < 0.5,
    )  # Over one chunk of three.

    def total(states, weights):
        values = NextToken(weights, jnp.float32).log_probability(states, ids, real)
        return values.sum(), values

    gradients, values = jax.jit(jax.grad(total, (0, 1), has_aux=True))(states, Linear(kernel, bias))
    expected, wanted = log_softmax(states @ kernel + bias, axis=-1), np.eye(11)[ids]
    np.testing.assert_allclose(values, (expected * wanted).sum(-1) * real, atol=1e-5)
    d_logits = (wanted - np.exp(expected)) * real[..., None]
    np.testing.assert_allclose(gradients[0], d_logits @ kernel.T, atol=1e-4)
    np.testing.assert_allclose(
        gradients[1].kernel, np.tensordot(states, d_logits, ([0, 1],) * 2), atol=1e-3
    )
