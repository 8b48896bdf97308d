import functools
import itertools
import json
import os
import threading
from concurrent.futures import BrokenExecutor
from contextlib import closing

import jax
import numpy as np
import pytest
from jax.experimental import io_callback

from revsum_jax.bench import race, timing
from revsum_jax.bench.cases import cases_for
from revsum_jax.bench.contenders import build_runner, choose_peers, variants_of
from revsum_jax.bench.flops import lstm_flops_per_review
from revsum_jax.bench.job import Job
from revsum_jax.bench.lstm_check import check_lstm
from revsum_jax.bench.processes import Isolated
from revsum_jax.bench.workload import build_workload, with_review_length
from revsum_jax.cli import formatting, main
from revsum_jax.config import load_config
from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS, Backend
from revsum_jax.kernels.xla import scan
from tests.support import TINY, tiny_config, write_rows

MEAN_WIDTH = 0.75 * 20 + 0.25 * 32


@pytest.fixture
def job(tmp_path):
    """Three reviews of 10 words to each one of 30, with two-word summaries."""
    lengths = itertools.islice(itertools.cycle([10, 10, 10, 30]), 256)
    rows = [{"review": "ok " * n, "summary": "so so", "rating": 3} for n in lengths]
    path = write_rows(tmp_path / "a.json", rows)
    config = tiny_config({"data.path": path, "data.vectors": "glove.840B.300d"})
    return Job(config, build_workload(config), inference=False)


@pytest.fixture
def turns(monkeypatch):
    """Runs races in this process on a made-up clock, and lists who ran.

    A step takes 0.25 s per padded token, 7 s more the first time, and twice as long in float32.
    """
    clock, ran = [0.0], []

    class Runner:
        def __init__(self, name, job, variant):
            if name == "torch_tuned":
                raise RuntimeError("out of memory")
            self.name, self.variant, self.compiled = name, variant, set()

        def run(self, case, steps):
            slowdown = 2 if self.variant.precision == "float32" else 1
            clock[0] += steps * 0.25 * case.width * slowdown + 7 * (case not in self.compiled)
            self.compiled.add(case)
            ran.append(self.name)
            return 0.5 * steps

        def peak_device_bytes(self):
            return 3 * 10**9

    class InProcess:
        def __init__(self, build):
            self.held = build()

        def call(self, method, *arguments):
            return method(self.held, *arguments)

        def close(self):
            pass

    monkeypatch.setattr(race, "Isolated", InProcess)
    monkeypatch.setattr(timing, "build_runner", Runner)
    monkeypatch.setattr(timing.Timer, "product_rate", lambda self: 1e7)
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    return ran


def run_race(job, *peers, platform="cpu"):
    runtime = {"runtime.platform": platform, "runtime.precision": "bfloat16"}
    hardware = race.Hardware(race.with_overrides(job.config, runtime), "made up")
    return race.race(hardware, job.workload, race.Rules(peers, rounds=2))


def test_a_glove_config_gets_the_domains_lengths_without_a_download(empty_cache):
    workload = build_workload(load_config("toys", {"data.max_review_words": 5000}))
    assert workload.origin == "synthetic"
    assert np.mean(workload.split.review.lengths) == pytest.approx(116, rel=0.03)
    assert workload.vocabulary.vectors.shape[1] == 300
    assert not empty_cache.exists()


def test_each_way_of_padding_gets_its_widths_and_shares(job):
    def shapes(padding, workload=job.workload):
        return [case[1:] for case in cases_for(padding, job.config, workload)]

    assert shapes("bucket") == [(20, 16, 0.75), (32, 16, 0.25)]
    assert shapes("longest") == [(30, 2, 1)]
    assert shapes("limit") == [(32, 16, 1)]
    assert shapes("bucket", with_review_length(job.workload, 50)) == [(50, 16, 1)]


def test_flops_count_real_tokens_and_no_gradient_for_a_frozen_table(job):
    forward = (15 + 2) * 2 * (12 + 8) * 32 * 2  # Tokens, directions, a product's sides, 2 FLOP.
    assert lstm_flops_per_review(job._replace(inference=True)) == forward
    assert lstm_flops_per_review(job) == 2 * forward + forward * 8 / 20


def test_cases_are_weighted_by_their_share_and_compiling_is_kept_apart(job, turns):
    report = run_race(job, "flax_padded", "flax_stock")
    ours, padded, bucketed = report["results"]
    assert ours["step_ms"] == bucketed["step_ms"] == 250 * MEAN_WIDTH
    rate = 64 / (0.25 * MEAN_WIDTH)
    expected = {
        "examples_per_s": rate,
        "tokens_per_s": 17 * rate,
        "padding_share": 1 - 15 / MEAN_WIDTH,
        "input_wait_share": 0.5 / (0.25 * MEAN_WIDTH),
        "product_rate_share": rate * lstm_flops_per_review(job) / 1e7,
    }
    assert {key: ours[key] for key in expected} == pytest.approx(expected)
    assert (ours["compile_s"], padded["compile_s"], padded["step_ms"]) == (14, 7, 250 * 32)
    assert bucketed["precision"] == "bfloat16"
    assert f"{32 / MEAN_WIDTH:.2f}x" in formatting.benchmark(report)
    assert turns[-8:] == 4 * ["flax_stock", "revsum"]


def test_on_a_cpu_one_peer_is_held_at_a_time(job, turns, monkeypatch):
    held, at_timings = set(), set()

    class Counted(race.Isolated):
        def call(self, method, *arguments):
            held.add(self)
            if method is timing.Timer.time_case:
                at_timings.add(len(held))
            return super().call(method, *arguments)

        def close(self):
            held.discard(self)

    monkeypatch.setattr(race, "Isolated", Counted)
    report = run_race(job, "flax_padded", "flax_stock")
    assert (at_timings, held) == ({2}, set())
    speedups = [result["our_speedup"] for result in report["results"]]
    assert speedups == pytest.approx([1, 32 / MEAN_WIDTH, 1])


def test_slow_steps_on_a_busy_machine_dont_choose_a_peers_precision(job, turns, monkeypatch):
    time_steps, noise = timing._time, iter([9, 9])

    def noisy(runner, case):
        timed = time_steps(runner, case)
        factor = next(noise, 1) if runner.variant.precision == "bfloat16" else 1
        return timed._replace(step=factor * timed.step)

    monkeypatch.setattr(timing, "_time", noisy)
    timer = timing.Timer("flax_stock", job)
    timer.compile_variants()
    assert timer.fastest_variant().precision == "bfloat16"


def test_torch_compile_is_tried_for_the_tuned_peers_only(job):
    job = job._replace(config=race.with_overrides(job.config, {"runtime.precision": "float32"}))

    def compiled(name):
        return {(v.lstm, v.precision) for v in variants_of(name, job) if v.torch_compile}

    assert compiled("torch_tuned") == {("reversed", "float32")}
    assert not compiled("torch_padded") | compiled("flax_stock")


def test_a_failing_peer_is_reported_and_the_rest_go_on(job, turns):
    report = run_race(job, "torch_tuned", "flax_stock")
    assert [result["name"] for result in report["results"]] == ["revsum", "flax_stock"]
    assert list(report["failures"]) == ["torch_tuned"]
    assert "torch_tuned is left out" in formatting.benchmark(report)


def test_on_a_tpu_each_contender_finishes_before_the_next_starts(job, turns):
    run_race(job, "flax_stock", platform="tpu")
    assert [name for name, _ in itertools.groupby(turns)] == ["revsum", "flax_stock"]


def test_on_a_gpu_contenders_compile_together_and_never_during_a_timing(job, turns, monkeypatch):
    events, all_warming = [], threading.Barrier(3, timeout=60)

    def record(name):
        method = getattr(timing.Timer, name)

        def recorded(timer, *arguments):
            events.append(name)
            if name == "warm_up":
                all_warming.wait()
            return method(timer, *arguments)

        monkeypatch.setattr(timing.Timer, name, recorded)

    phases = ["compile_variants", "fastest_variant", "warm_up", "time_case"]
    for phase in phases:
        record(phase)
    report = run_race(job, "flax_padded", "flax_stock", platform="gpu")
    assert [phase for phase, _ in itertools.groupby(events)] == phases
    assert [(result["name"], result["step_ms"]) for result in report["results"]] == [
        ("revsum", 250 * MEAN_WIDTH),
        ("flax_padded", 250 * 32),
        ("flax_stock", 250 * MEAN_WIDTH),
    ]


def test_cuda_graphs_are_tried_on_a_gpu_for_the_tuned_peers_only(job):
    def graphed(name, platform):
        config = race.with_overrides(job.config, {"runtime.platform": platform})
        return {v.lstm for v in variants_of(name, job._replace(config=config)) if v.cuda_graphs}

    assert graphed("torch_tuned", "gpu") == {"reversed"}
    assert not graphed("torch_tuned", "cpu") | graphed("torch_padded", "gpu")


def test_peers_are_chosen_by_name():
    assert (choose_peers(None), choose_peers(["none"])) == (["flax_padded"], [])
    assert choose_peers([]) == ["flax_stock", "torch_padded", "torch_tuned", "torch_unmasked"]
    with pytest.raises(UserError, match="not 'keras'"):
        choose_peers(["keras"])


def test_an_isolated_object_keeps_its_state_and_its_crash():
    with closing(Isolated(functools.partial(list, [3]))) as process:
        process.call(list.append, 4)
        assert process.call(sum) == 7
    with closing(Isolated(int)) as process, pytest.raises(BrokenExecutor):
        process.call(os._exit)


@pytest.mark.slow
def test_a_real_sweep_is_plotted_and_traced(tmp_path, capsys):
    flags = ["--sweep", "devices", "--values", "1", "2", "--peers", "none", "--inference"]
    flags += ["--plot", str(tmp_path / "a.svg"), "--trace", str(tmp_path), "--json"]
    assert main(["bench", "--config", TINY, "--config.data.buckets=", *flags]) == 0
    points = json.loads(capsys.readouterr().out)["points"]
    assert [(point["devices"], point["mode"]) for point in points] == [
        (1, "inference"),
        (2, "inference"),
    ]
    assert "Inference on cpu" in (tmp_path / "a.svg").read_text()
    assert any(tmp_path.rglob("perfetto_trace.json.gz"))


def test_a_back_end_that_cannot_run_here_is_refused_as_a_peer(job):
    [variant] = variants_of("revsum_fused_tpu", job)
    with pytest.raises(UserError, match="needs a TPU v4 or later, and JAX is on cpu"):
        build_runner("revsum_fused_tpu", job, variant._replace(precision="bfloat16"))


@pytest.mark.parametrize("fault", [1.1, np.nan])
def test_the_check_fails_a_back_end_that_is_wrong_in_one_launch(monkeypatch, fault):
    factors = iter([1, 1, fault])  # Every second launch has other weights, and isn't compared.

    def flaky(*problem):
        factor = io_callback(lambda: np.float32(next(factors, 1)), np.float32(0))
        return factor * scan.bilstm(*problem)

    monkeypatch.setitem(BACKENDS, "scan", Backend(flaky))
    first, second = check_lstm("scan", jax.devices()[0], 4, "float32")
    assert (first["passed"], first["launches"], first["wrong_launches"]) == (False, 2, 1)
    assert first["errors"]["outputs"] == pytest.approx(fault - 1, rel=1e-3, nan_ok=True)
    assert (second["passed"], second["wrong_launches"]) == (True, 0)


@pytest.mark.slow
def test_check_reports_the_errors_and_stops_at_a_wrong_lstm(job, turns, monkeypatch):
    hardware = race.find_hardware(job.config, job.workload.vocabulary)
    rules = race.Rules(["revsum_scan"], rounds=1, check=True)
    report = race.race(hardware, job.workload, rules)
    assert [result["lstm"] for result in report["results"]] == ["native", "scan"]
    assert [check["passed"] for check in report["checks"]] == [True, True]
    assert "Error from the reference, second layer" in formatting.benchmark(report)

    monkeypatch.setitem(BACKENDS, "native", Backend(lambda *problem: 1.1 * scan.bilstm(*problem)))
    with pytest.raises(UserError, match="native LSTM disagrees with the reference"):
        race.race(hardware, job.workload, rules)
