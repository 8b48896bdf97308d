"""Calls a function in a new process, where a hang or a crash costs only a limited time."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


class ChildFailure(Exception):
    """Its text follows a subject, as in "it crashed with SIGSEGV"."""


def call_in_child(call: Callable[[], Result], seconds: int, env: Mapping[str, str]) -> Result:
    """`call` and its result are pickled. Unlike multiprocessing, it reruns no user's script."""
    with tempfile.TemporaryDirectory() as name, (Path(name) / "log").open("w+b") as log:
        exchange = Path(name) / "exchange"
        exchange.write_bytes(pickle.dumps(call))
        command = [sys.executable, "-P", "-m", __name__, str(exchange), str(seconds)]
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), **env}
        status = subprocess.call(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        if status == -signal.SIGALRM:
            raise ChildFailure(f"didn't finish in {seconds} s")
        if status:
            log.seek(0)
            last_words = b"".join(log.read().strip().splitlines()[-1:]).decode(errors="replace")
            how = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise ChildFailure(f"crashed ({'; '.join(filter(None, [how, last_words[:300]]))})")
        result = pickle.loads(exchange.read_bytes())
    if isinstance(result, ChildFailure):
        raise result
    return result


def _serve(exchange: Path, seconds: int) -> None:
    # The system ends this process even inside a kernel that hangs, and even if the parent is gone.
    signal.alarm(seconds)
    try:
        result = pickle.loads(exchange.read_bytes())()
    except Exception as error:
        cause = " ".join(traceback.format_exception_only(error)[0].split())
        result = ChildFailure(f"failed ({cause[:300]})")
    exchange.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    from revsum_jax.system import child  # So that the parent can unpickle a `ChildFailure`.

    child._serve(Path(sys.argv[1]), int(sys.argv[2]))
