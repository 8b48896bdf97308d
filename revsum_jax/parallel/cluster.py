"""Joins the hosts of one job. The leader decides and writes; if any host fails, all exit."""

import atexit
import contextlib
import itertools
import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.experimental import multihost_utils

from revsum_jax.config import ClusterConfig
from revsum_jax.errors import Stopped, UserError

logger = logging.getLogger(__name__)

# Always named, or JAX tries each kind in turn and asks a cloud metadata server.
_DETECTION = {"manual": "deactivate", "slurm": "slurm", "tpu_vm": "gcetpu"}
_POLL_SECONDS = 0.2
_FAILURES = "revsum/failures"

_messages = itertools.count()


def host_index() -> int:
    """On a TPU slice this is the worker's number, and `jax.process_index()` is another.

    Unlike that, it is known before the devices are opened.
    """
    return _runtime().process_id if jax.distributed.is_initialized() else 0


def host_count() -> int:
    return _runtime().num_processes if jax.distributed.is_initialized() else 1


def is_leader() -> bool:
    return host_index() == 0


def from_leader(value: Any) -> Any:
    """The leader's JSON-like `value`, on every host. Unlike a collective, it may take hours."""
    if host_count() == 1:
        return value
    folder = f"revsum/messages/{next(_messages)}"
    if is_leader():
        _post(folder, value)
    while not (posted := _read(folder)):
        time.sleep(_POLL_SECONDS)
    return posted[0]


def ask_leader(question: Callable[[], Any]) -> Any:
    """The JSON-like result, on every host, of a function that the leader alone calls."""
    return from_leader(question() if is_leader() else None)


def load_on_leader(load: Callable[[], tuple[int, Any]], like: Any) -> tuple[int, Any]:
    """A step and its NumPy arrays, shaped `like` these, on every host."""
    step, tree = load() if is_leader() else (0, like)
    # The step comes first, so that a slow load is waited for outside a collective.
    return from_leader(step), multihost_utils.broadcast_one_to_all(tree, is_leader())


@contextlib.contextmanager
def joined(config: ClusterConfig) -> Iterator[None]:
    """Makes this process a host of the job, if there is a cluster. JAX must not have run yet."""
    if config.kind == "none":
        yield
        return
    _initialize(config)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with _exiting_when_another_fails():
            yield
    except Stopped:  # Every host stopped together, so JAX can shut down in order.
        raise
    except (KeyboardInterrupt, SystemExit) as signalled:
        _abandon_job("it was interrupted.", getattr(signalled, "code", 128 + signal.SIGINT))
        raise
    except Exception as error:
        _abandon_job(str(error) or repr(error), 1)
        if isinstance(error, jax.errors.JaxRuntimeError):
            raise UserError(
                f"A step failed, as it does when another host dies. The same command resumes the "
                f"run. ({error})"
            ) from error
        raise


def _initialize(config: ClusterConfig) -> None:
    if config.kind == "slurm" and "SLURM_STEP_NODELIST" not in os.environ:
        raise UserError("cluster.kind=slurm needs the job to be started by srun.")
    on_loopback = (config.coordinator or "").startswith(("127.", "localhost:"))
    # It would take SIGTERM for itself, in preparation too, where nothing would act on it.
    jax.config.update("jax_enable_preemption_service", False)
    # The leader reaches a step by other lines than the rest. Under JAX 0.12 a collective waits for
    # ever if its hosts' programs differ, even just in the tracebacks that they record.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    jax.config.update("jax_compilation_cache_include_metadata_in_key", True)
    if config.kind != "tpu_vm":
        # Only host 0 writes compiled programs to its cache. On a resume it would compile nothing,
        # and the others would wait a day for its share of the tuning.
        flags = os.environ.get("XLA_FLAGS", "")
        os.environ["XLA_FLAGS"] = f"--xla_gpu_shard_autotuning=false {flags}"
    logger.info("Waiting up to %d s for the other hosts.", config.join_seconds)
    jax.distributed.initialize(
        config.coordinator,
        config.hosts,
        config.host_index,
        cluster_detection_method=_DETECTION[config.kind],
        coordinator_bind_address=config.coordinator if on_loopback else None,
        initialization_timeout=config.join_seconds,
        heartbeat_timeout_seconds=config.heartbeat_seconds,
    )
    logger.info("This is host %d of %d.", host_index(), host_count())
    if not is_leader():
        logging.getLogger("revsum_jax").setLevel(logging.ERROR)


@contextlib.contextmanager
def _exiting_when_another_fails() -> Iterator[None]:
    """Watches from a thread, since the main one may be stuck in a collective."""
    finished = threading.Event()

    def watch() -> None:
        # If the store is gone, JAX ends the process itself.
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            while not finished.wait(_POLL_SECONDS):
                if failures := _read(_FAILURES):
                    logger.error("revsum: error: %s", failures[0])
                    _exit_now(1)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join(timeout=1)


def _abandon_job(reason: str, status: int) -> None:
    """Tells the others why. JAX's own exit hook would wait minutes for them to finish."""
    atexit.register(_exit_now, status)
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        _post(_FAILURES, f"Host {host_index()} failed: {reason}")


def _exit_now(status: int) -> None:
    sys.stderr.flush()
    if _runtime().service is not None:  # The others read the reason from this process.
        time.sleep(10 * _POLL_SECONDS)
    os._exit(status)


def _post(folder: str, value: Any) -> None:
    _runtime().client.key_value_set(f"{folder}/{host_index()}", json.dumps(value))


def _read(folder: str) -> list[Any]:
    return [json.loads(value) for _, value in _runtime().client.key_value_dir_get(f"{folder}/")]


def _runtime() -> Any:
    """Its key-value store has no public name, so only a job on a cluster depends on this one."""
    from jax._src.distributed import global_state

    return global_state
