"""This CPU stands in for an accelerator, in real child processes."""

import logging
from unittest import mock

import jax
import pytest

from revsum_jax.config import RuntimeConfig
from revsum_jax.kernels import BACKENDS, Backend, trial
from revsum_jax.kernels.compute import resolve_runtime
from revsum_jax.kernels.cpu import library
from revsum_jax.kernels.findings import Candidate, Sizes
from revsum_jax.kernels.xla import scan
from revsum_jax.parallel.devices import Chip
from tests.kernels import planted

pytestmark = pytest.mark.usefixtures("empty_cache")

SIZES = Sizes(time=100, batch=4, hidden=8, layers=2)
AUTO = RuntimeConfig(precision="float32", devices=1)
SLOTS = ["cudnn", "fused_gpu", "fused_tpu", "native"]


@pytest.fixture
def try_out(monkeypatch, caplog):
    """Holds a trial of the functions, and returns what `auto` then takes, with the log."""
    monkeypatch.setattr(trial, "expects_accelerator", lambda runtime: True)
    monkeypatch.setattr(library, "unavailable_because", lambda: "this test has hidden them")
    caplog.set_level(logging.INFO, "revsum_jax")

    def hold(*functions, sizes=SIZES):
        for name, function in zip(SLOTS, functions, strict=False):
            monkeypatch.setitem(BACKENDS, name, Backend(function))
        if functions:
            entered = [Candidate(name) for name in SLOTS[: len(functions)]]
            monkeypatch.setattr(trial, "candidates", lambda *_: entered)
        caplog.clear()
        trial.hold_trial(AUTO, lambda devices: sizes)
        chosen = resolve_runtime(AUTO, Chip.of(jax.devices()[0]), sizes)
        return BACKENDS[chosen.lstm].bilstm, caplog.text

    return hold


@pytest.mark.slow
def test_a_back_end_that_hangs_or_dies_costs_only_its_time(try_out, monkeypatch):
    monkeypatch.setattr(trial, "_CANDIDATE_SECONDS", 30)
    chosen, log = try_out(planted.hangs, planted.crashes, planted.is_killed, planted.slow)
    assert chosen is planted.slow
    assert "cudnn LSTM: didn't finish in 30 s" in log
    assert "fused_gpu LSTM: crashed (Segmentation fault" in log
    assert "fused_tpu LSTM: crashed (Killed" in log


@pytest.mark.slow
def test_a_slow_back_end_beats_those_that_lie(try_out):
    liars = planted.gives_nan, planted.lies_in_a_gradient, planted.lies_on_long_texts
    chosen, log = try_out(*liars, planted.slow)
    assert chosen is planted.slow
    assert "cudnn LSTM: is wrong (" in log
    assert "fused_gpu LSTM: is wrong (d_bias_weights off by 1.00%)" in log
    assert "fused_tpu LSTM: is wrong (" in log


@pytest.mark.slow
def test_the_fastest_that_runs_wins_and_is_remembered(try_out):
    chosen, log = try_out(planted.slow, planted.needs_terabytes, scan.bilstm, planted.raises)
    assert chosen is scan.bilstm
    assert "fused_gpu LSTM: failed (MemoryError: it needs" in log
    assert "native LSTM: failed (RuntimeError: CUDNN_STATUS_BAD_PARAM)" in log

    assert "Trying" not in try_out(planted.slow, planted.slow, scan.bilstm)[1]
    assert "Trying" in try_out(scan.bilstm, sizes=SIZES._replace(time=101))[1]


@pytest.mark.slow
def test_a_trial_in_which_nothing_works_is_not_remembered(try_out, empty_cache):
    chosen, log = try_out(planted.raises)
    assert chosen is scan.bilstm
    assert "weren't compared" in log
    assert not list(empty_cache.rglob("*.json"))


@pytest.mark.slow
def test_every_unroll_factor_passes(try_out):
    _, log = try_out()
    assert log.count("ms a layer") == log.count("scan LSTM unrolled") == 3


@pytest.mark.parametrize(("lstm", "has_accelerator"), [("auto", False), ("scan", True)])
def test_a_cpu_or_a_named_back_end_starts_no_process(monkeypatch, lstm, has_accelerator):
    monkeypatch.setattr(trial, "expects_accelerator", lambda runtime: has_accelerator)
    monkeypatch.setattr(trial, "call_in_child", child := mock.Mock())
    trial.hold_trial(RuntimeConfig(lstm=lstm), lambda devices: SIZES)
    assert not child.called
