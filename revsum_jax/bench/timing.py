"""Times one implementation's whole step: embedding, forward, backward and Adam.

Each case is timed, and weighted by how often an epoch takes a batch like it.
"""

import importlib.metadata
import logging
import math
import resource
import statistics
import sys
import time
import timeit
from pathlib import Path
from typing import Any, NamedTuple

from revsum_jax.bench.cases import Case, cases_for, typical_case
from revsum_jax.bench.contenders import CONTENDERS, build_runner, variants_of
from revsum_jax.bench.flops import lstm_flops_per_review
from revsum_jax.bench.job import Job, Runner, Variant
from revsum_jax.training.tracing import trace

logger = logging.getLogger(__name__)

_MIN_TIMED_SECONDS = 0.2  # A fast device runs several steps per timing, as it does in training.
# A peer's variants take turns. After a few, one that is this many times slower drops out.
_TRIAL_TURNS, _TURNS_FOR_ALL, _HOPELESS = 6, 3, 1.5


class Timing(NamedTuple):
    """Seconds per step."""

    step: float
    input_wait: float


class Timer:
    """Lives in the contender's process."""

    def __init__(self, name: str, job: Job) -> None:
        self._name, self._job = name, job
        self._cases = cases_for(CONTENDERS[name].padding, job.config, job.workload)
        self._rounds: list[dict[Case, Timing]] = []
        self._candidates: dict[Variant, Runner] = {}

    def compile_variants(self) -> None:
        case, variants = typical_case(self._cases), variants_of(self._name, self._job)
        for variant in variants:
            try:
                runner = build_runner(self._name, self._job, variant)
                runner.run(case, 1)
                self._candidates[variant] = runner
            except RuntimeError as error:  # Such as a precision or a compiler that is missing.
                if not self._candidates and variant == variants[-1]:
                    raise
                logger.warning("%s can't run as %s: %s", self._name, variant, error)

    def fastest_variant(self) -> Variant:
        """By each one's best time, since noise only ever slows a step down."""
        case, seconds = typical_case(self._cases), dict.fromkeys(self._candidates, math.inf)
        for turn in range(_TRIAL_TURNS):
            for variant in seconds:
                seconds[variant] = min(
                    seconds[variant], _time(self._candidates[variant], case).step
                )
            if turn + 1 >= _TURNS_FOR_ALL:
                limit = _HOPELESS * min(seconds.values())
                seconds = {variant: best for variant, best in seconds.items() if best < limit}
            if len(seconds) == 1:
                break
        return min(seconds, key=seconds.__getitem__)

    def warm_up(self, variant: Variant) -> None:
        self._variant, self._runner = variant, build_runner(self._name, self._job, variant)
        self._first = {case: _time_steps(self._runner, case, 1) for case in self._cases}

    def time_case(self, round_index: int, case_index: int) -> None:
        if round_index == len(self._rounds):
            self._rounds.append({})
        case = self._cases[case_index]
        self._rounds[round_index][case] = _time(self._runner, case)

    def case_count(self) -> int:
        return len(self._cases)

    def write_trace(self, folder: Path) -> None:
        with trace(folder):
            self._runner.run(typical_case(self._cases), 2)

    def result(self) -> dict[str, Any]:
        def epoch_mean(values: list[float]) -> float:
            return sum(case.share * value for case, value in zip(self._cases, values, strict=True))

        by_case = [[timings[case] for timings in self._rounds] for case in self._cases]
        medians = [Timing(*map(statistics.median, zip(*each, strict=True))) for each in by_case]
        seconds = epoch_mean([timing.step for timing in medians])
        rounds = [epoch_mean([each[case].step for case in self._cases]) for each in self._rounds]
        rate = self._job.config.train.batch_size / seconds
        review, summary, *_ = self._job.workload.split
        framework = CONTENDERS[self._name].framework
        return {
            "name": self._name,
            "framework": f"{framework} {importlib.metadata.version(framework)}",
            **self._variant._asdict(),
            "step_ms": 1000 * seconds,
            "step_ms_range": [1000 * min(rounds), 1000 * max(rounds)],
            "examples_per_s": rate,
            "tokens_per_s": rate * float(review.lengths.mean() + summary.lengths.mean()),
            "padding_share": 1
            - float(review.lengths.mean()) / epoch_mean([case.width for case in self._cases]),
            "compile_s": sum(
                max(0, self._first[case].step - median.step)
                for case, median in zip(self._cases, medians, strict=True)
            ),
            "peak_memory_bytes": self._runner.peak_device_bytes() or _peak_process_bytes(),
            "input_wait_share": epoch_mean([timing.input_wait for timing in medians]) / seconds,
        }

    def flops_per_review(self) -> float:
        return lstm_flops_per_review(self._job)

    def product_rate(self) -> float:
        """The best FLOP/s of a large matrix product, in this contender's library and precision."""
        size = 2048 if self._job.config.runtime.platform == "cpu" else 8192
        multiply, products = self._runner.multiplier(size)
        return products * 2 * size**3 / min(timeit.repeat(multiply, number=1, repeat=8))


def _time(runner: Runner, case: Case) -> Timing:
    timing = _time_steps(runner, case, 1)
    steps = math.floor(_MIN_TIMED_SECONDS / timing.step)
    return _time_steps(runner, case, steps) if steps > 1 else timing


def _time_steps(runner: Runner, case: Case, steps: int) -> Timing:
    start = time.perf_counter()
    waited = runner.run(case, steps)
    return Timing((time.perf_counter() - start) / steps, waited / steps)


def _peak_process_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak
