"""The arithmetic that any implementation is credited with, whatever it pads or saves."""

from revsum_jax.bench.runner import Task


def lstm_flops_per_review(task: Task) -> float:
    """The LSTMs' textbook matrix products over an average review's real tokens."""
    model, (_, vocabulary, split) = task.config.model, task.workload
    vectors, hidden = vocabulary.vectors, model.hidden_size
    features = model.embedding_size if vectors is None else vectors.shape[1]

    def per_token(inputs: int, *, input_gradient: bool) -> int:
        forward = inputs + hidden
        backward = forward + hidden + inputs * input_gradient
        return 2 * 2 * 4 * hidden * (forward if task.inference else forward + backward)

    first = per_token(features, input_gradient=vectors is None or not model.freeze_vectors)
    later = per_token(features if model.project_between_layers else 2 * hidden, input_gradient=True)
    per_review_token = first + (model.layers - 1) * later
    return float(
        first * split.summary.lengths.mean() + per_review_token * split.review.lengths.mean()
    )
