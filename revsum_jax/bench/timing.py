"""Times the real training step: embedding, forward, backward and Adam.

Each bucket's step is timed, and weighted by how often an epoch takes that bucket. Contenders take
turns within each round, so that a noisy machine slows them alike.
"""

import collections
import dataclasses
import statistics
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from revsum_jax.bench import flax_stock
from revsum_jax.bench.workload import Workload, build_workload
from revsum_jax.config import Config
from revsum_jax.data.plan import Shapes, TrainingPlan
from revsum_jax.layers.bilstm import Compute
from revsum_jax.models.compute import compute_for, resolve_runtime
from revsum_jax.progress import progress
from revsum_jax.training.sharding import DataParallel
from revsum_jax.training.trainer import Trainer

_MIN_TIMED_SECONDS = 0.2  # A fast device runs several steps per timing, as it does in training.


class _Contender:
    def __init__(
        self,
        name: str,
        config: Config,
        workload: Workload,
        parallel: DataParallel,
        compute: Compute,
    ) -> None:
        self._name, self._compute = name, compute
        vocabulary, split = workload.vocabulary, workload.split
        shapes = Shapes.of(config.train.batch_size, config.data.buckets, vocabulary)
        plan = TrainingPlan(split, shapes, config.seed, config.train.bucket_run)
        self._trainer = Trainer(
            config, parallel, compute, vocabulary, steps_per_epoch=plan.steps_per_epoch
        )
        self._state = self._trainer.initial_state()
        widths = [planned.width for planned in plan.epoch(0)]
        self._shares = {w: n / len(widths) for w, n in collections.Counter(widths).items()}
        self._batches = {
            width: jax.device_put(plan.batch(widths.index(width)), parallel.by_row)
            for width in self._shares
        }
        self._batch_size = shapes.batch_size
        self._mean_tokens = float(np.mean(split.review.lengths))
        self._warm_up_seconds: dict[int, float] = {}
        self._rounds: list[dict[int, float]] = []

    def warm_up(self) -> None:
        for width in self._batches:
            self._warm_up_seconds[width] = self._seconds_per_step(width, 1)

    def time_round(self) -> None:
        self._rounds.append({width: self._time_bucket(width) for width in self._batches})

    def result(self) -> dict[str, Any]:
        rounds = [self._epoch_mean(seconds) for seconds in self._rounds]
        seconds = statistics.median(rounds)
        mean_width = self._epoch_mean({width: width for width in self._shares})
        return {
            "name": self._name,
            "precision": jnp.dtype(self._compute.dtype).name,
            "step_ms": 1000 * seconds,
            "step_ms_range": [1000 * min(rounds), 1000 * max(rounds)],
            "examples_per_s": self._batch_size / seconds,
            "padding_share": 1 - self._mean_tokens / mean_width,
            "compile_s": sum(
                max(0, first - self._rounds[0][width])
                for width, first in self._warm_up_seconds.items()
            ),
        }

    def _epoch_mean(self, by_width: dict[int, float]) -> float:
        return sum(share * by_width[width] for width, share in self._shares.items())

    def _time_bucket(self, width: int) -> float:
        seconds = self._seconds_per_step(width, 1)
        steps = int(_MIN_TIMED_SECONDS / seconds)
        return self._seconds_per_step(width, steps) if steps > 1 else seconds

    def _seconds_per_step(self, width: int, steps: int) -> float:
        jax.block_until_ready(self._state)
        start = time.perf_counter()
        for _ in range(steps):
            self._state, _ = self._trainer.step(self._state, self._batches[width])
        jax.block_until_ready(self._state)
        return (time.perf_counter() - start) / steps


def benchmark(config: Config, *, peers: bool, rounds: int) -> dict[str, Any]:
    """The JSON object of `revsum bench`."""
    parallel = DataParallel(config.runtime, config.train.batch_size)
    ours = compute_for(resolve_runtime(config.runtime, parallel.devices[0]))
    workload = build_workload(config)
    one_bucket = dataclasses.replace(config, data=dataclasses.replace(config.data, buckets=()))

    contenders = [_Contender("revsum", config, workload, parallel, ours)]
    for name, peer_config in {"flax_padded": one_bucket, "flax_stock": config}.items():
        if peers or name == "flax_padded":
            contenders += [
                _Contender(name, peer_config, workload, parallel, Compute(flax_stock.bilstm, dtype))
                for dtype in dict.fromkeys([jnp.dtype("float32"), ours.dtype])
            ]
    for contender in progress(contenders, "Compiling", "contenders"):
        contender.warm_up()
    for contender in progress(contenders * rounds, "Timing", "turns"):
        contender.time_round()

    fastest: dict[str, dict[str, Any]] = {}  # A peer is reported in its better precision.
    for result in (contender.result() for contender in contenders):
        if result["step_ms"] <= fastest.get(result["name"], result)["step_ms"]:
            fastest[result["name"]] = result
    return {
        "device": parallel.devices[0].device_kind,
        "devices": len(parallel.devices),
        "jax": jax.__version__,
        "batch_size": config.train.batch_size,
        "lengths": workload.origin,
        "mean_review_tokens": float(np.mean(workload.split.review.lengths)),
        "results": list(fastest.values()),
    }
