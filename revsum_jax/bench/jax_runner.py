"""Steps this package's trainer, from its own input pipeline, on any LSTM."""

import dataclasses
import functools
import itertools
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.batch import Batch
from revsum_jax.bench.cases import Case
from revsum_jax.bench.job import Job, Variant
from revsum_jax.bench.peers import flax_stock
from revsum_jax.corpus.arrays import gather_batch
from revsum_jax.corpus.feeds import FEEDS, Feed, choose_pipeline
from revsum_jax.corpus.plan import Dispatch, steps_per_dispatch
from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.compute import Compute, compute_for, taking
from revsum_jax.kernels.findings import Candidate
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.tasks.registry import runtime_for
from revsum_jax.training.trainer import Trainer


class JaxRunner:
    """See `Runner`."""

    def __init__(self, job: Job, variant: Variant) -> None:
        config = job.config
        self._job, self._dtype = job, jnp.dtype(variant.precision)
        self._parallel = DataParallel(config.runtime, config.train.batch_size)
        compute, vocabulary = self._compute(variant), job.workload.vocabulary
        steps_per_epoch = max(1, len(job.workload.split.labels) // config.train.batch_size)
        self._trainer = Trainer(config, self._parallel, compute, vocabulary, steps_per_epoch)
        self._state = self._trainer.initial_state()
        if job.inference:
            self._forward = self._trainer.forward(self._state.params)
        self._depth = steps_per_dispatch(config.train.bucket_run)
        self._feed_for = functools.cache(self._build_feed)
        self._batch_for = functools.cache(self._build_batch)

    def run(self, case: Case, steps: int) -> float:
        if self._job.inference:
            batch = self._batch_for(case)
            jax.block_until_ready([self._forward(batch) for _ in range(steps)])
            return 0.0
        waited = 0.0
        for done in range(0, steps, self._depth):
            asked = time.perf_counter()
            _, batches = next(self._feed_for(case))
            waited += time.perf_counter() - asked
            count = min(self._depth, steps - done)
            self._state, _ = self._trainer.steps(self._state, batches, count)
        jax.block_until_ready(self._state)
        return waited

    def peak_device_bytes(self) -> int | None:
        return (self._parallel.devices[0].memory_stats() or {}).get("peak_bytes_in_use")

    def multiplier(self, size: int) -> tuple[Callable[[], object], int]:
        count = len(self._parallel.devices)
        right = self._parallel.replicate(jnp.ones((size, size), self._dtype))
        left = jax.device_put(jnp.ones((count * size, size), self._dtype), self._parallel.by_row)
        product = self._parallel.row_function(
            lambda right, _, left: jnp.dot(left, right, preferred_element_type=jnp.float32)
        )
        return lambda: product(right, None, left).block_until_ready(), count

    def _compute(self, variant: Variant) -> Compute:
        if variant.lstm == "flax":  # As its users would run it, with JAX's faster default products.
            return Compute(flax_stock.bilstm, self._dtype, exact_float32=False)
        config, chip = self._job.config, self._parallel.chip
        backend = BACKENDS[variant.lstm]
        if obstacle := backend.obstacle(chip, config.model.hidden_size, variant.precision):
            raise UserError(f"It needs {obstacle}.")
        if variant.lstm != config.runtime.lstm:
            runtime = taking(Candidate(variant.lstm), config.runtime)
            config = dataclasses.replace(config, runtime=runtime)
        vocabulary, devices = self._job.workload.vocabulary, len(self._parallel.devices)
        return compute_for(runtime_for(config, vocabulary, chip, devices))

    def _width(self, case: Case) -> int:
        free = self._trainer.model.padding_is_free
        return self._job.workload.vocabulary.review_limit if free else case.width

    def _build_feed(self, case: Case) -> Feed:
        split = self._job.workload.split
        rows = np.tile(np.array(case.rows, np.int32), (self._depth, 1))
        dispatch = Dispatch(range(self._depth), rows, self._width(case), case.summary_width)
        pipeline = self._job.config.data.pipeline
        feed = FEEDS[choose_pipeline(pipeline, split, self._parallel.chip.memory)]
        return feed(split, itertools.repeat(dispatch), self._parallel.stacked)

    def _build_batch(self, case: Case) -> Batch:
        rows = np.array(case.rows, np.int32)
        batch = gather_batch(self._job.workload.split, rows, self._width(case), case.summary_width)
        return jax.device_put(batch, self._parallel.by_row)
