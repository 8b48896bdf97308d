"""Keeps an object in a process of its own, where a crash or a memory peak stays."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from revsum_jax.config.loading import run_file
from revsum_jax.system.host import prepare_host
from revsum_jax.tasks.registry import MODEL_FILES

Held = TypeVar("Held")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_held: Any = None  # In the child.


class Isolated(Generic[Held]):
    def __init__(self, build: Callable[[], Held]) -> None:
        spawn = multiprocessing.get_context("spawn")
        self._pool = ProcessPoolExecutor(1, spawn, _start_child, (set(MODEL_FILES.values()),))
        self._built = self._pool.submit(_hold, build)

    def call(
        self,
        method: Callable[Concatenate[Held, Arguments], Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        """Raises what the method raises, or `BrokenExecutor` if the process died."""
        self._built.result()
        return self._pool.submit(_call, method, arguments, options).result()

    def close(self) -> None:
        self._pool.shutdown()


def _start_child(model_files: set[Path]) -> None:
    # Several processes share one GPU, so none may reserve most of it.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.dup2(2, 1)  # Standard output is the report's.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    prepare_host()
    for file in model_files:
        run_file(file)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _hold(build: Callable[[], Any]) -> None:
    global _held
    _held = build()


def _call(method: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return method(_held, *arguments, **options)
