"""Runs the contenders, each in its own process, in turns, so that noise slows them alike."""

import contextlib
import dataclasses
import functools
import importlib.util
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax

from revsum_jax.bench.contenders import CONTENDERS, OURS, variants_of
from revsum_jax.bench.job import Job
from revsum_jax.bench.lstm_check import check_lstm
from revsum_jax.bench.processes import Isolated, Result
from revsum_jax.bench.timing import Timer
from revsum_jax.bench.workload import Workload
from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.errors import UserError
from revsum_jax.kernels.trial import hold_trial
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.system.progress import progress
from revsum_jax.tasks.registry import lstm_sizes, registered, runtime_for
from revsum_jax.tokens.vocabulary import Vocabulary

logger = logging.getLogger(__name__)


class Rules(NamedTuple):
    peers: Sequence[str]
    rounds: int
    inference: bool = False
    trace_dir: Path | None = None
    check: bool = False  # Whether our LSTM must first match the reference.


class Hardware(NamedTuple):
    config: Config  # With the platform, device count, precision and back end named.
    kind: str


def find_hardware(config: Config, vocabulary: Vocabulary) -> Hardware:
    registered(config.model.name).model.check(config)
    hold_trial(config.runtime, functools.partial(lstm_sizes, config, vocabulary))
    return _apart(functools.partial(_find_hardware, vocabulary), config)


def race(hardware: Hardware, workload: Workload, rules: Rules) -> dict[str, Any]:
    """The JSON object of `revsum bench`."""
    config = hardware.config
    checks = {"checks": _apart(_check_lstm, config)} if rules.check else {}
    field = _Field(Job(config, workload, rules.inference), rules)
    with contextlib.closing(field):
        for heat in _heats(rules.peers, config.runtime.platform):
            field.run_heat(heat)

    for result in field.results:
        result["product_rate_share"] = result["examples_per_s"] * field.flops / field.product_rate
    return {
        "mode": "inference" if rules.inference else "training",
        "device": hardware.kind,
        "devices": config.runtime.devices,
        "jax": jax.__version__,
        "batch_size": config.train.batch_size,
        "lengths": workload.origin,
        "mean_review_tokens": float(workload.split.review.lengths.mean()),
        "product_flops_per_s": field.product_rate,
        "results": field.results,
        "failures": field.failures,
        **checks,
    }


def _heats(peers: Sequence[str], platform: str) -> list[list[str]]:
    """Who takes turns with whom."""
    if platform == "tpu":  # It belongs to one process at a time.
        return [[name] for name in (OURS, *peers)]
    if platform == "cpu" and peers:  # Each holds gigabytes of the one memory, idle or not.
        return [[OURS, peer] for peer in peers]
    return [[OURS, *peers]]


def _apart(ask: Callable[[Config], Result], config: Config) -> Result:
    """Asks in another process, since this one must leave the accelerator to the contenders."""
    with contextlib.closing(Isolated(functools.partial(dataclasses.replace, config))) as process:
        return process.call(ask)


def _check_lstm(config: Config) -> list[dict[str, Any]]:
    runtime = config.runtime
    device = jax.local_devices(backend=runtime.platform)[0]
    checks = check_lstm(runtime.lstm, device, config.model.hidden_size, runtime.precision)
    if failed := [check["errors"] for check in checks if not check["passed"]]:
        raise UserError(f"The {runtime.lstm} LSTM disagrees with the reference: {failed[0]}")
    return checks


def _find_hardware(vocabulary: Vocabulary, config: Config) -> Hardware:
    parallel = DataParallel(config.runtime, config.train.batch_size, config.train.microbatches)
    chip, count = parallel.chip, len(parallel.devices)
    config = dataclasses.replace(config, runtime=runtime_for(config, vocabulary, chip, count))
    found = {"runtime.platform": chip.platform, "runtime.devices": count}
    return Hardware(with_overrides(config, found), chip.kind)


def _check_framework(name: str, config: Config) -> None:
    if CONTENDERS[name].framework == "torch":
        if config.runtime.platform == "tpu":
            raise UserError("The PyTorch peers don't run on a TPU.")
        if importlib.util.find_spec("torch") is None:
            raise UserError("PyTorch is not installed; the bench extra has it.")


def _explain(error: Exception) -> str:
    if isinstance(error, BrokenExecutor):
        return "Its process died. If memory ran out, name fewer --peers or a smaller batch."
    return str(error) if isinstance(error, UserError) else repr(error)


class _Field:
    """The contenders' processes and results. A peer that fails drops out; the rest go on."""

    def __init__(self, job: Job, rules: Rules) -> None:
        self.job, self._rules = job, rules
        self.results: list[dict[str, Any]] = []
        self.failures: dict[str, str] = {}
        self.product_rate = self.flops = self._our_rate = 0.0
        self._running: dict[str, Isolated[Timer]] = {}

    def run_heat(self, names: list[str]) -> None:
        for name in self._running.keys() - names:
            self._running.pop(name).close()
        new = [name for name in names if name not in self._running]
        # Compiling leaves a GPU idle, where on a CPU it would compete for cores and memory.
        together = self.job.config.runtime.platform == "gpu"
        groups = [new] if together else [[name] for name in new]
        for group in progress(groups, "Compiling", "groups" if together else "contenders", delay=0):
            self._start(group)
        turns: list[tuple[float, str, int]] = []
        for name in self._still_in(names):
            with self._dropping_on_failure(name):
                cases = self._running[name].call(Timer.case_count)
                turns += [((case + 0.5) / cases, name, case) for case in range(cases)]
        for round_index in progress(range(self._rules.rounds), "Timing", "rounds"):
            for _, name, case in sorted(turns):  # Each one's cases, spread over the round.
                if name in self._running:
                    with self._dropping_on_failure(name):
                        self._running[name].call(Timer.time_case, round_index, case)
        for name in self._still_in(names):
            with self._dropping_on_failure(name):
                self._finish(name)

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].close()

    def _start(self, names: list[str]) -> None:
        """Leaves each contender warm in its fastest variant. Nothing compiles during a timing."""
        chosen = {name: variants_of(name, self.job)[0] for name in names}
        # In processes apart, so that the losers leave no memory or compiled code.
        trials: dict[str, Isolated[Timer]] = {}

        def enter(name: str) -> None:
            _check_framework(name, self.job.config)
            build = functools.partial(Timer, name, self.job)
            self._running[name] = Isolated(build)
            if len(variants_of(name, self.job)) > 1:
                trials[name] = Isolated(build)
                trials[name].call(Timer.compile_variants)

        def warm_up(name: str) -> None:
            if name in trials:
                trials.pop(name).close()
            self._running[name].call(Timer.warm_up, chosen[name])

        try:
            self._side_by_side(enter, names)
            for name in self._still_in(trials):
                with self._dropping_on_failure(name):
                    chosen[name] = trials[name].call(Timer.fastest_variant)
            self._side_by_side(warm_up, self._still_in(names))
        finally:
            for trial in trials.values():
                trial.close()

    def _still_in(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in self._running]

    def _side_by_side(self, action: Callable[[str], None], names: list[str]) -> None:
        with ThreadPoolExecutor(len(CONTENDERS)) as threads:
            started = {name: threads.submit(action, name) for name in names}
        for name, outcome in started.items():
            with self._dropping_on_failure(name):
                outcome.result()

    def _finish(self, name: str) -> None:
        process = self._running[name]
        result = process.call(Timer.result)  # First: what follows would add to its peak memory.
        if name == OURS:
            self._our_rate = result["examples_per_s"]  # For the peers of this heat.
            if self.results:
                return
        result["our_speedup"] = self._our_rate / result["examples_per_s"]
        self.product_rate = max(self.product_rate, process.call(Timer.product_rate))
        if name == OURS:
            self.flops = process.call(Timer.flops_per_review)
            if self._rules.trace_dir:
                process.call(Timer.write_trace, self._rules.trace_dir)
        self.results.append(result)

    @contextlib.contextmanager
    def _dropping_on_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = _explain(error)
            if name == OURS:
                raise UserError(f"The benchmark's own step failed: {reason}") from error
            logger.warning("%s is left out: %s", name, reason)
            self.failures[name] = reason
            if name in self._running:
                self._running.pop(name).close()
