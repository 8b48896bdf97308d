"""Two ways to get the plan's batches onto the devices. They give the very same batches."""

import importlib.util
from collections.abc import Generator, Iterable, Iterator

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from revsum_jax.batch import Batch
from revsum_jax.config.schema import Pipeline
from revsum_jax.corpus.arrays import Split, gather_batch
from revsum_jax.corpus.plan import Dispatch
from revsum_jax.errors import UserError
from revsum_jax.parallel.sharding import own_rows, place

Feed = Generator[tuple[range, Batch], None, None]  # Each dispatch's steps and stacked batches.

_MEMORY_SHARE = 1 / 3  # Of a device's. The LSTMs may take half.


def choose_pipeline(requested: Pipeline, split: Split, device_memory: int) -> Pipeline:
    """Settles "auto": a corpus lives on the device unless it won't fit and tf.data can take it."""
    too_many_tokens = len(split.review.tokens) >= 2**31
    has_tensorflow = importlib.util.find_spec("tensorflow") is not None
    if requested == "auto":
        size = sum(array.nbytes for array in jax.tree.leaves(split))
        large = too_many_tokens or size > _MEMORY_SHARE * device_memory
        requested = "tf_data" if large and has_tensorflow else "device"
    if requested == "tf_data" and not has_tensorflow:
        raise UserError("data.pipeline=tf_data needs TensorFlow. Install it, or choose device.")
    if requested == "device" and too_many_tokens:
        raise UserError("The corpus has too many tokens for data.pipeline=device; use tf_data.")
    return requested


def device_feed(split: Split, dispatches: Iterable[Dispatch], sharding: NamedSharding) -> Feed:
    """Copies the corpus to every device once. After that only row numbers leave the host."""
    split = place(split, NamedSharding(sharding.mesh, PartitionSpec()))
    gather = jax.jit(gather_batch, static_argnums=(2, 3), out_shardings=sharding)
    for steps, rows, *widths in dispatches:
        yield steps, gather(split, place(own_rows(rows), sharding), *widths)


def tf_data_feed(split: Split, dispatches: Iterable[Dispatch], sharding: NamedSharding) -> Feed:
    """Gathers this host's rows on tf.data's threads, ahead of the device, from the disk."""
    from revsum_jax.system.tensorflow import tf

    def gathered() -> Iterator[tuple[object, ...]]:
        for steps, rows, *widths in dispatches:
            batches = gather_batch(split, own_rows(rows), *widths)
            yield steps.start, steps.stop, *jax.tree.leaves(batches)

    examples, structure = jax.tree.flatten(gather_batch(split, np.zeros(1, np.int32), 1, 1))
    dtypes = (np.int32, np.int32, *(example.dtype for example in examples))
    signature = tuple(tf.TensorSpec(None, dtype) for dtype in dtypes)
    dataset = tf.data.Dataset.from_generator(gathered, output_signature=signature)
    for start, stop, *arrays in dataset.prefetch(8).as_numpy_iterator():
        yield range(start, stop), place(jax.tree.unflatten(structure, arrays), sharding)


FEEDS = {"device": device_feed, "tf_data": tf_data_feed}
