import logging

import jax
import pytest

from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS, Backend, trial
from revsum_jax.kernels.cpu import library
from revsum_jax.kernels.xla import scan
from revsum_jax.tasks.registry import runtime_for
from tests.support import tiny_config

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture(autouse=True)
def without_native_kernels(monkeypatch):
    """This CPU stands in for an accelerator."""
    monkeypatch.setattr(library, "unavailable_because", lambda: "this test has hidden them")


def chosen(**overrides):
    config = tiny_config({"runtime.precision": "float32", "train.batch_size": 4} | overrides)
    return runtime_for(config, jax.devices()[0]).lstm


def enter(monkeypatch, lstm, seconds):
    """Makes `lstm` the challenger, on a made-up clock on which the scan takes a second."""
    monkeypatch.setitem(BACKENDS, "cudnn", Backend(lstm))
    clock = {"scan": 1.0, "cudnn": seconds}
    monkeypatch.setattr(trial, "_seconds", lambda name, *_: clock[name])


def broken(*_):
    raise RuntimeError("CUDNN_STATUS_BAD_PARAM")


@pytest.mark.parametrize(
    ("lstm", "seconds", "winner", "reason"),
    [
        (scan.bilstm, 0.5, "cudnn", "cudnn took 500.0 ms"),
        (scan.bilstm, 2.0, "scan", "cudnn took 2000.0 ms"),
        (lambda *problem: 1.01 * scan.bilstm(*problem), 0.5, "scan", "cudnn disagrees"),
        (lambda *problem: float("nan") * scan.bilstm(*problem), 0.5, "scan", "cudnn disagrees"),
        (broken, 0.5, "scan", "CUDNN_STATUS_BAD_PARAM"),
    ],
    ids=["faster", "slower", "wrong", "nan", "broken"],
)
def test_auto_takes_cudnn_only_if_right_and_faster(
    monkeypatch, caplog, lstm, seconds, winner, reason
):
    enter(monkeypatch, lstm, seconds)
    with caplog.at_level(logging.INFO, "revsum_jax"):
        assert chosen() == winner
    assert reason in caplog.text


def test_the_choice_is_cached_for_its_sizes(monkeypatch):
    enter(monkeypatch, scan.bilstm, 0.5)
    assert chosen() == "cudnn"
    enter(monkeypatch, broken, 0.5)
    assert chosen() == "cudnn"
    assert chosen(**{"model.hidden_size": 4}) == "scan"


def test_a_transformer_holds_no_trial(monkeypatch, empty_cache):
    enter(monkeypatch, scan.bilstm, 0.5)
    assert chosen(**{"model.name": "encoder", "model.pretrained": "folder"}) == "scan"
    assert not empty_cache.exists()


@pytest.mark.slow
def test_the_trial_runs_on_a_real_clock(cudnn, caplog):
    with caplog.at_level(logging.INFO, "revsum_jax"):
        chosen()
    assert "cudnn took" in caplog.text


def test_without_an_nvidia_gpu_there_is_no_trial_and_cudnn_is_refused(empty_cache):
    assert chosen() == "scan"
    assert not empty_cache.exists()
    with pytest.raises(UserError, match=r"runtime\.lstm=cudnn needs an NVIDIA GPU"):
        chosen(**{"runtime.lstm": "cudnn"})


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"model.hidden_size": 64}, "a hidden size of 128, 256 or 512, not 64"),
        ({"model.hidden_size": 128}, "bfloat16 precision, not float32"),
    ],
)
def test_sizes_that_a_kernel_cannot_take_are_refused_by_name_and_skipped_by_auto(
    monkeypatch, empty_cache, overrides, message
):
    monkeypatch.setitem(BACKENDS, "cudnn", BACKENDS["fused_tpu"]._replace(runs_on=lambda _: True))
    with pytest.raises(UserError, match=f"needs {message}. Choose auto or scan"):
        chosen(**overrides, **{"runtime.lstm": "cudnn"})
    assert chosen(**overrides) == "scan"
    assert not empty_cache.exists()


@pytest.mark.parametrize("name", ["fused_gpu", "fused_tpu"])
def test_auto_leaves_out_a_kernel_that_has_not_run_on_its_hardware(monkeypatch, empty_cache, name):
    monkeypatch.setitem(BACKENDS, name, Backend(scan.bilstm))
    assert chosen() == "scan"
    assert not empty_cache.exists()
