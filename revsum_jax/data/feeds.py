"""Two ways to get the plan's batches onto the devices. They give the very same batches."""

import importlib.util
from collections.abc import Generator
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from revsum_jax.batch import Batch
from revsum_jax.config.schema import Pipeline
from revsum_jax.data.arrays import Split, gather_batch
from revsum_jax.data.plan import TrainingPlan
from revsum_jax.errors import UserError

Feed = Generator[Batch, None, None]

_AUTO_DEVICE_BYTES = 512 * 2**20


def choose_pipeline(requested: Pipeline, split: Split) -> Pipeline:
    """Settles "auto": a corpus lives on the device unless it is large and tf.data can take it."""
    has_tensorflow = importlib.util.find_spec("tensorflow") is not None
    if requested == "auto":
        large = sum(array.nbytes for array in jax.tree.leaves(split)) > _AUTO_DEVICE_BYTES
        requested = "tf_data" if large and has_tensorflow else "device"
    if requested == "tf_data" and not has_tensorflow:
        raise UserError("data.pipeline=tf_data needs TensorFlow. Install it, or choose device.")
    if requested == "device" and len(split.review.tokens) >= 2**31:
        raise UserError("The corpus has too many tokens for data.pipeline=device; use tf_data.")
    return requested


def device_feed(plan: TrainingPlan, steps: range, sharding: NamedSharding) -> Feed:
    """Copies the corpus to every device once. After that only row numbers leave the host."""
    split = jax.device_put(plan.split, NamedSharding(sharding.mesh, PartitionSpec()))
    gather = jax.jit(gather_batch, static_argnums=(2, 3), out_shardings=sharding)
    for step in steps:
        rows, width = plan[step]
        yield gather(split, jax.device_put(rows, sharding), width, plan.shapes.summary_width)


def tf_data_feed(plan: TrainingPlan, steps: range, sharding: NamedSharding) -> Feed:
    """Runs the NumPy gather on tf.data's threads, ahead of the device. The corpus stays on disk."""
    from revsum_jax.data.tensorflow import tf

    example_leaves, structure = jax.tree.flatten(plan.batch(0))

    def gather(step: np.int64) -> list[np.ndarray]:
        return jax.tree.leaves(plan.batch(int(step)))

    def gather_op(step: Any) -> Any:
        return tf.numpy_function(gather, [step], [tf.int32] * len(example_leaves), stateful=False)

    dataset = tf.data.Dataset.range(steps.start, steps.stop).map(gather_op).prefetch(16)
    for leaves in dataset.as_numpy_iterator():
        yield jax.device_put(jax.tree.unflatten(structure, leaves), sharding)


FEEDS = {"device": device_feed, "tf_data": tf_data_feed}
