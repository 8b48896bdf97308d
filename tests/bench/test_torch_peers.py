"""Given our weights, each PyTorch peer computes our function."""

import dataclasses

import jax
import numpy as np
import pytest

from tests import equations
from tests.models.test_review_centric import SMALL, model_with_random_params
from tests.support import random_batch

pytestmark = pytest.mark.slow  # That target installs PyTorch.

RAGGED = random_batch([9, 1, 4, 6], [4, 2, 0, 1])
FULL = random_batch([9] * 4, [4] * 4)
PUBLISHED_CODE = {"residual": "query", "project_between_layers": True}


def torch_state(params, config, lstm):
    """Our parameters under the peer's names. PyTorch's second bias is zero."""
    state = {"embedding.weight": params["embedding"]["table"]}

    def add_dense(name, ours):
        state.update({f"{name}.weight": ours["kernel"].T, f"{name}.bias": ours["bias"]})

    def add_lstm(name, ours):
        places = ["lstm.{}_l0", "lstm.{}_l0_reverse"]
        if lstm == "reversed":
            places = ["onward.{}_l0", "backward.{}_l0"]
        for direction, place in enumerate(places):
            own = {key: value[direction].T for key, value in ours.items()}
            values = own["input"], own["recurrent"], own["bias"], 0 * own["bias"]
            keys = "weight_ih", "weight_hh", "bias_ih", "bias_hh"
            state.update(
                {f"{name}.{place.format(k)}": v for k, v in zip(keys, values, strict=True)}
            )

    add_lstm("summary_lstm", params["summary_lstm"])
    add_dense("classifier", params["classifier"])
    for layer in range(config.layers or 2):
        add_lstm(f"lstms.{layer}", params[f"review_lstm_{layer}"])
        if f"projection_{layer}" in params:
            add_dense(f"projections.{layer}", params[f"projection_{layer}"])
        ours, name = params[f"attention_{layer}"], f"attentions.{layer}"
        for matrix in ("query", "key", "value"):
            state[f"{name}.{matrix}.weight"] = ours[matrix].reshape(len(ours[matrix]), -1).T
        state[f"{name}.norm.weight"] = ours["norm"]["scale"]
        state[f"{name}.norm.bias"] = ours["norm"]["bias"]
    return state


@pytest.mark.parametrize("options", [{}, PUBLISHED_CODE], ids=["paper", "published_code"])
@pytest.mark.parametrize(
    ("lstm", "tuned", "batch"),
    [
        ("reversed", True, RAGGED),
        ("packed", True, RAGGED),
        ("unmasked", True, FULL),
        ("unmasked", False, FULL),
    ],
    ids=["tuned_reversed", "tuned_packed", "unmasked", "padded"],
)
def test_values_and_gradients_are_ours(lstm, tuned, batch, options):
    import torch

    from revsum_jax.bench.peers.torch_lstms import Text
    from revsum_jax.bench.peers.torch_model import ReviewCentric

    config = dataclasses.replace(SMALL, **options)
    ours, params = model_with_random_params(config)
    peer = ReviewCentric(config, 30, None, lstm=lstm, tuned=tuned)
    state = torch_state(params, config, lstm)
    peer.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    logits = peer(*(Text.of(*tokens, torch.device("cpu")) for tokens in batch[:2]))
    np.testing.assert_allclose(logits.detach(), ours(batch), atol=1e-4)

    # The table's gradient has passed through every layer, and through the hand-written mirror.
    torch.nn.functional.cross_entropy(logits, torch.tensor(batch.labels).long()).backward()
    direction = np.random.default_rng(0).normal(size=params["embedding"]["table"].shape)
    ends = []
    for distance in (1e-6, -1e-6):
        moved = jax.tree.map(np.copy, params)
        moved["embedding"]["table"] += distance * direction
        ends.append(equations.summed_loss(moved, config, batch) / 4)
    slope = (peer.embedding.weight.grad.numpy() * direction).sum()
    assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=2e-3)
