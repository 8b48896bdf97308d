import importlib.metadata
import logging
import os
import shutil
import socket

# Before JAX or TensorFlow loads: no libtpu, no metadata server, and eight virtual devices.
os.environ.update(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="8", NO_GCE_CHECK="true")
os.environ.update(PJRT_NPROC="32")  # The GPU interpreter blocks a thread for each simulated block.
os.environ.update(no_proxy="127.0.0.1", HF_HUB_DISABLE_TELEMETRY="1")

# Compiling is most of a test's time, and these make it three times as quick. Only this XLA is
# known to have the second flag, and an unknown one ends the process.
flags = [os.environ.get("XLA_FLAGS", ""), "--xla_backend_optimization_level=0"]
if importlib.metadata.version("jaxlib").startswith("0.10."):
    flags.append("--xla_cpu_use_fusion_emitters=false")
os.environ["XLA_FLAGS"] = " ".join(flags).strip()

import filelock
import jax
import pytest
from jax.experimental.compilation_cache import compilation_cache

from revsum_jax.cli import main
from tests.kernels import cudnn_stand_in
from tests.support import tiny_config, train


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One for all of xdist's workers."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def session_cache(shared_folder):
    """A program is compiled once, whichever worker or child process asks for it."""
    compiled = {"jax_compilation_cache_dir": str(shared_folder / "xla")}
    compiled["jax_persistent_cache_min_compile_time_secs"] = 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REVSUM_CACHE", str(shared_folder / "cache"))
        for name, value in compiled.items():
            patch.setenv(name.upper(), str(value))
            jax.config.update(name, value)
        compilation_cache.reset_cache()  # Collecting the tests may have compiled without one.
        yield


@pytest.fixture(scope="session")
def once(shared_folder):
    """The folder that `build` fills, for the first worker that asks."""

    def folder_of(name, build):
        folder = shared_folder / name
        with filelock.FileLock(shared_folder / f"{name}.lock"):
            if not (folder / "built").exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                (folder / "built").touch()
        return folder

    return folder_of


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch, request):
    if request.node.get_closest_marker("hub"):
        return
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"A test tried to reach {host}.")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


@pytest.fixture(autouse=True)
def library_logging(monkeypatch):
    """Undoes the logging set-up of a command that a test runs."""
    logger = logging.getLogger("revsum_jax")
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REVSUM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def cudnn():
    """The cudnn back end runs on the CPU, on a stand-in for the library."""
    with cudnn_stand_in.installed():
        yield


@pytest.fixture(scope="session")
def trained_run(once):
    """A finished run that tests must not change: 150 steps on the synthetic corpus."""
    config = tiny_config({"train.max_steps": 150})
    return once("trained", lambda folder: train(config, folder / "run")) / "run"


@pytest.fixture
def printed(capsys):
    def run(arguments, status):
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def revsum(printed):
    return lambda *arguments: printed(arguments, 0).out


@pytest.fixture
def refusal(printed):
    return lambda *arguments: printed(arguments, 1).err
