"""Which back ends suit which chip, and what `auto` makes of a trial's findings."""

import functools

import pytest

from revsum_jax.config import RuntimeConfig
from revsum_jax.errors import UserError
from revsum_jax.kernels.compute import compute_for, resolve_runtime
from revsum_jax.kernels.findings import Candidate, Finding, Sizes, shelf, write_findings
from revsum_jax.kernels.trial import candidates
from revsum_jax.parallel.devices import Chip
from revsum_jax.system.cache import cached_folder
from tests.support import tiny_config

pytestmark = pytest.mark.usefixtures("empty_cache")

H100 = Chip("gpu", "NVIDIA H100", "PJRT C API cuda 13000", "9.0", 60 * 10**9)
T4 = H100._replace(kind="Tesla T4", capability="7.5", memory=12 * 10**9)
AMD = H100._replace(kind="AMD Instinct", software="PJRT C API rocm 70000", capability="gfx942")
SIZES = Sizes(time=250, batch=100, hidden=256, layers=2)  # 50,000 tokens in all.
SCAN, CAPTURED, CUDNN = Candidate("scan", 16), Candidate("scan", 8, True), Candidate("cudnn")


def tpu(kind):
    return Chip("tpu", kind, "PJRT C API TFRT TPU", None, 16 * 10**9)


def store(findings, sizes=SIZES):
    build = functools.partial(write_findings, sizes=sizes, findings=findings)
    cached_folder(shelf(H100, "bfloat16", sizes.hidden), sizes, build)


def chosen(sizes=SIZES, chip=H100, **settings):
    return Candidate.of(resolve_runtime(RuntimeConfig(**settings), chip, sizes))


@pytest.mark.parametrize(
    ("chip", "precision", "hidden", "others"),
    [
        (H100, "bfloat16", 256, ["cudnn"]),
        (H100, "float32", 256, ["cudnn"]),
        (tpu("TPU v4"), "bfloat16", 48, []),
        (T4, "bfloat16", 256, ["cudnn"]),
        (AMD, "bfloat16", 256, []),
        (tpu("TPU v5 lite"), "bfloat16", 256, ["fused_tpu"]),
        (tpu("TPU v4"), "bfloat16", 256, ["fused_tpu"]),
        (tpu("TPU v3"), "bfloat16", 256, []),
        (tpu("TPU v2"), "bfloat16", 256, []),
    ],
)
def test_each_chip_tries_what_suits_it(chip, precision, hidden, others):
    scans = [Candidate("scan", unroll) for unroll in (4, 8, 16)]
    scans += [CAPTURED] if "cudnn" in others else []
    assert candidates(chip, precision, hidden) == [*scans, *map(Candidate, others)]


@pytest.mark.parametrize(
    ("chip", "settings", "hidden", "need"),
    [
        (AMD, {"lstm": "cudnn"}, 256, "an NVIDIA GPU, and JAX is on AMD Instinct"),
        (tpu("TPU v3"), {"lstm": "fused_tpu"}, 256, "a TPU v4 or later, and JAX is on TPU v3"),
        (tpu("TPU v4"), {"lstm": "fused_tpu"}, 64, "a hidden size of 128, 256 or 512, not 64"),
        (tpu("TPU v4"), {"lstm": "fused_tpu", "precision": "float32"}, 128, "bfloat16 precision"),
    ],
)
def test_a_named_back_end_that_does_not_suit_is_refused(chip, settings, hidden, need):
    with pytest.raises(UserError, match=f"needs {need}.* Choose auto or scan"):
        chosen(SIZES._replace(hidden=hidden), chip, **settings)


def test_without_findings_it_is_the_unrolled_scan_in_the_chips_precision():
    runtimes = [resolve_runtime(RuntimeConfig(), chip, SIZES) for chip in (H100, T4, AMD)]
    assert {Candidate.of(each) for each in runtimes} == {Candidate("scan", 8)}
    assert [each.precision for each in runtimes] == ["bfloat16", "float32", "bfloat16"]


def test_the_fastest_is_taken_only_while_it_fits():
    lost = Finding(Candidate("fused_gpu"), failure="crashed")
    store([Finding(SCAN, 3.0, 2e4), Finding(CUDNN, 1.0, 5e5), lost])  # 1 GB, and 25 GB.
    assert chosen() == CUDNN
    assert chosen(SIZES._replace(layers=3)) == SCAN
    assert chosen(SIZES._replace(time=400)) == SCAN
    assert chosen(SIZES._replace(batch=10**4)) == SCAN  # Neither fits, and it is the smaller.


def test_findings_hold_for_their_own_chip_precision_and_units_and_the_nearest_batch():
    store([Finding(CUDNN, 1.0, 1.0)])
    store([Finding(SCAN, 1.0, 1.0)], SIZES._replace(batch=1000))
    assert [chosen(SIZES._replace(batch=n)) for n in (1, 256, 512)] == [CUDNN, CUDNN, SCAN]
    assert chosen(precision="float32") == Candidate("scan", 8)
    assert chosen(SIZES._replace(hidden=128)) == Candidate("scan", 8)
    assert chosen(chip=H100._replace(kind="NVIDIA H200")) == Candidate("scan", 8)


def test_a_back_end_that_is_no_longer_tried_is_not_taken_from_the_cache(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("revsum_jax.kernels.findings.CHALLENGERS", ("fused_gpu",))
        store([Finding(Candidate("fused_gpu"), 1.0, 1.0)])
        assert chosen() == Candidate("fused_gpu")
    assert chosen() == Candidate("scan", 8)


def test_captured_loops_reach_the_compiler_but_not_under_pmap():
    store([Finding(SCAN, 2.0, 1.0), Finding(CAPTURED, 1.0, 1.0)])
    options = compute_for(resolve_runtime(RuntimeConfig(), H100, SIZES)).compiler_options
    assert "WHILE" in options["xla_gpu_enable_command_buffer"].split(",")
    assert chosen(parallelism="pmap") == SCAN


@pytest.mark.parametrize(
    "settings", [{"unroll": 4}, {"lstm": "scan", "capture_loops": True, "parallelism": "pmap"}]
)
def test_settings_that_would_be_ignored_are_refused(settings):
    with pytest.raises(UserError, match=r"needs? runtime\."):
        tiny_config({f"runtime.{name}": value for name, value in settings.items()})
