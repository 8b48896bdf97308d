"""The baselines in float64 NumPy, one review at a time. Each gives (probabilities, extra loss)."""

import numpy as np
from scipy.special import softmax

from tests import equations
from tests.equations import bilstm, dense


def encode(params, config, name, ids):
    states = params["embedding"]["table"][ids]
    for layer in range(config.layers or 1):
        states = bilstm(states, params[f"{name}_lstm_{layer}"])
    return states


def classify(params, features):
    return softmax(dense(features, params["classifier"]), axis=-1)


def lin_attention(states, params):
    """A = softmax(W2 tanh(W1 H')), with a row per hop."""
    first, second = params["hidden"]["kernel"].T, params["rows"]["kernel"].T
    return softmax(second @ np.tanh(first @ states.T), axis=1)


def encoded_texts(params, config, review, summary):
    texts = {
        "review": {"review": review},
        "summary": {"summary": summary},
        "separate": {"review": review, "summary": summary},
        "joint": {"joint": np.append(review, summary)},
    }[config.name.split("_")[0]]
    return {name: encode(params, config, name, ids) for name, ids in texts.items()}


def pool(params, config, review, summary):
    states = np.vstack(list(encoded_texts(params, config, review, summary).values()))
    return classify(params, states.mean(axis=0)), 0


def self_attention(params, config, review, summary):
    rows, penalty = [], 0
    for name, states in encoded_texts(params, config, review, summary).items():
        attention = lin_attention(states, params[f"{name}_scores"])
        rows.append(attention @ states)
        penalty += np.linalg.norm(attention @ attention.T - np.eye(config.attention_rows)) ** 2
    return classify(params, np.vstack(rows).mean(axis=0)), config.attention_penalty * penalty


def hard_attention(params, config, review, summary):
    states = encode(params, config, "joint", np.append(review, summary))
    [attention] = lin_attention(states, params["scores"])
    top = np.argsort(-attention)[:5]
    mixture = attention[top] / attention[top].sum() @ classify(params, states[top])
    labels = np.isin(review, summary)
    loss = -(labels / labels.sum()) @ np.log(attention[: len(review)]) if labels.any() else 0
    return mixture, config.extractive_weight * loss


def co_attention(params, config, review, summary):  # Equation 2.
    hw, hs = encode(params, config, "review", review), encode(params, config, "summary", summary)
    affinity = dense(hw, params["review_map"]) @ dense(hs, params["summary_map"]).T
    root = np.sqrt(hw.shape[1])
    attended = {
        "coattn_review": hw + softmax(affinity / root, axis=1) @ hs,
        "coattn_summary": hs + softmax(affinity.T / root, axis=1) @ hw,
    }
    attended["coattn_concat"] = np.vstack(list(attended.values()))
    return classify(params, attended[config.name].mean(axis=0)), 0


def review_centric(params, config, review, summary):
    return equations.probabilities(params, config, review, summary), 0


def summary_centric(params, config, review, summary):
    return equations.probabilities(params, config, summary, review, ("summary", "review")), 0


TEXTS = ("summary", "review", "separate", "joint")
BY_NAME = {
    "review_centric": review_centric,
    "summary_centric": summary_centric,
    **{f"{texts}_pool": pool for texts in TEXTS},
    **{f"{texts}_selfattn": self_attention for texts in TEXTS},
    "joint_hardattn": hard_attention,
    **{f"coattn_{pooled}": co_attention for pooled in ("review", "summary", "concat")},
}
