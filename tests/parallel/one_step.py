"""A host's program: `one_step.py OUT.npz FIELD=VALUE...` saves what `measure` gives there."""

import sys

import jax
import numpy as np

from revsum_jax.corpus.arrays import encode_split
from revsum_jax.corpus.feeds import FEEDS
from revsum_jax.corpus.plan import Shapes, TrainingPlan
from revsum_jax.kernels.compute import compute_for
from revsum_jax.parallel import cluster
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.reading.records import Review
from revsum_jax.tasks.rating import RatingTask
from revsum_jax.tasks.task import Outputs
from revsum_jax.training.step import mean_gradients
from revsum_jax.training.trainer import Trainer
from tests.support import numbered_vocabulary, tiny_config

REVIEWS = 21  # So the last batch of 8 has filler, and under 2 x 2 devices one has nothing else.
EXACT = {"runtime.precision": "float32", "runtime.lstm": "scan", "model.dropout": 0.3}


def measure(config):
    """Each batch's gradients at the first weights, the rows held here, and evaluation's counts."""
    rng, vocabulary = np.random.default_rng(0), numbered_vocabulary()

    def text(most):
        return " ".join(map(str, rng.integers(1, 30, rng.integers(1, most))))

    reviews = [Review(text(13), text(5), 1 + n % 5) for n in range(REVIEWS)]
    split = encode_split(vocabulary, reviews)
    shapes = Shapes.of(8, (), vocabulary)
    parallel = DataParallel(config.runtime, 8)
    trainer = Trainer(config, parallel, compute_for(config.runtime), vocabulary, 3)

    def per_device(state, constants, batches):
        batch = jax.tree.map(lambda array: array[0], batches)
        return state, mean_gradients(trainer.model, state, constants, batch)

    update, state = parallel.update_function(per_device), trainer.initial_state()
    dispatches = TrainingPlan(split, shapes, seed=0, bucket_run=1).dispatches(range(3))
    gradients, rows = [], []
    for _, batches in FEEDS[config.data.pipeline](split, dispatches, parallel.stacked):
        rows += [np.ravel(shard.data) for shard in batches.rows.addressable_shards]
        state, results = update(state, trainer.constants, batches)
        gradients += [np.ravel(leaf) for leaf in jax.tree.leaves(jax.device_get(results))]
    outputs = Outputs(trainer.predict(state.params, split, shapes), reviews, vocabulary)
    scores = RatingTask(config).scores(outputs, {})
    evaluation = {name: scores[name] for name in ("count", "confusion", "loss")}
    return {"gradients": np.concatenate(gradients), "rows": np.concatenate(rows)} | evaluation


if __name__ == "__main__":
    config = tiny_config(EXACT | dict(each.split("=", 1) for each in sys.argv[2:]))
    with cluster.joined(config.cluster):
        np.savez(sys.argv[1], **measure(config))
