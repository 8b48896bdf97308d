"""The paper's equations in float64 NumPy: one review at a time, with no padding or shortcut."""

import numpy as np
from scipy.special import expit, softmax


def lstm(tokens, input_weights, recurrent_weights, bias):
    hidden = cell = np.zeros(len(recurrent_weights))
    states = np.zeros((len(tokens), len(hidden)))
    for position, token in enumerate(tokens):
        i, f, g, o = np.split(token @ input_weights + hidden @ recurrent_weights + bias, 4)
        cell = expit(f) * cell + expit(i) * np.tanh(g)
        states[position] = hidden = expit(o) * np.tanh(cell)
    return states


def bilstm(tokens, params):  # Equation 1.
    weights = [np.asarray(params[name], np.float64) for name in ("input", "recurrent", "bias")]
    forward = lstm(tokens, *(w[0] for w in weights))
    backward = lstm(tokens[::-1], *(w[1] for w in weights))[::-1]
    return np.hstack([forward, backward])


def attention_inference(states, summary, params, residual):
    width, head_count, _ = params["query"].shape
    heads, queries = [], []
    for i in range(head_count):  # Equation 3.
        query = states @ params["query"][:, i]
        alpha = softmax(query @ (summary @ params["key"][:, i]) / np.sqrt(width / head_count))
        heads.append(alpha[:, None] @ summary[None, :] @ params["value"][:, i])
        queries.append(query)
    total = (np.hstack(queries) if residual == "query" else states) + np.hstack(heads)
    centred = total - total.mean(axis=1, keepdims=True)  # Equation 4.
    normal = centred / np.sqrt(total.var(axis=1, keepdims=True) + 1e-12)
    return normal * params["norm"]["scale"] + params["norm"]["bias"]


def dense(inputs, params):
    return inputs @ params["kernel"] + params.get("bias", 0)


def probabilities(params, config, review_ids, summary_ids, names=("review", "summary")):
    table = params["embedding"]["table"]
    summary_states = bilstm(table[summary_ids], params[f"{names[1]}_lstm"])
    summary = summary_states.sum(axis=0) / max(len(summary_ids), 1)
    states = table[review_ids]
    for layer in range(config.layers or 2):
        if layer and config.project_between_layers:
            states = dense(states, params[f"projection_{layer}"])
        states = bilstm(states, params[f"{names[0]}_lstm_{layer}"])
        states = attention_inference(states, summary, params[f"attention_{layer}"], config.residual)
    return softmax(dense(states.mean(axis=0), params["classifier"]))  # Equation 5.


def batch_probabilities(params, config, batch):
    """For the rows that aren't filler."""
    review, summary = batch.review, batch.summary
    return np.array(
        [
            probabilities(
                params,
                config,
                review.ids[row, : review.lengths[row]],
                summary.ids[row, : summary.lengths[row]],
            )
            for row in np.flatnonzero(batch.rows >= 0)
        ]
    )


def summed_loss(params, config, batch):  # Equation 6.
    rows = batch_probabilities(params, config, batch)
    return -np.log(rows[np.arange(len(rows)), batch.labels[: len(rows)]]).sum()
