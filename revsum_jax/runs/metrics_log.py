"""Training metrics, as JSON Lines and for TensorBoard."""

import contextlib
import json
import math
import tempfile
import time
from pathlib import Path
from typing import Any

from etils import epath

# TensorBoard's record writer alone: its higher-level ones import TensorFlow if it is installed.
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from revsum_jax.runs.folder import RunFolder
from revsum_jax.system import storage

_UPLOAD_SECONDS = 30


class MetricsLog:
    """Continues a run's logs from a step, dropping what a killed job wrote after that step.

    An object can't be appended to, so remote logs grow on the local disk and are uploaded whole.
    """

    def __init__(self, folder: RunFolder, resumed_step: int) -> None:
        self._folder, self._synced_at = folder, time.monotonic()
        self._scratch = tempfile.TemporaryDirectory() if storage.is_remote(folder.path) else None
        local = RunFolder(self._scratch.name) if self._scratch else folder
        storage.write_whole(local.metrics, "".join(_lines_up_to(folder.metrics, resumed_step)))
        self._lines = Path(local.metrics).open("a", buffering=1, encoding="utf-8")  # noqa: SIM115
        local.tensorboard.mkdir(exist_ok=True)
        events_path = local.tensorboard / f"events.out.tfevents.{time.time():.6f}.revsum"
        self._events = RecordWriter(events_path.open("wb"))
        self._write_event(file_version="brain.Event:2")
        # TensorBoard discards what earlier files hold from a START event's step onwards.
        self._write_event(step=resumed_step + 1, session_log=SessionLog(status=SessionLog.START))

    def write(self, step: int, split: str, values: dict[str, float]) -> None:
        self._lines.write(json.dumps({"step": step, "split": split, **values}) + "\n")
        scalars = [Summary.Value(tag=f"{split}/{k}", simple_value=v) for k, v in values.items()]
        self._write_event(step=step, summary=Summary(value=scalars))
        if time.monotonic() > self._synced_at + _UPLOAD_SECONDS:
            self.sync()

    def sync(self) -> None:
        """Brings a remote folder up to date, unless a newer job has taken it over."""
        self._synced_at = time.monotonic()
        if self._scratch:
            self._folder.check_claim()
            storage.copy(self._scratch.name, self._folder.path)

    def close(self) -> None:
        self._lines.close()
        self._events.close()
        with self._scratch or contextlib.nullcontext():
            self.sync()

    def _write_event(self, **fields: object) -> None:
        self._events.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._events.flush()


def training_records(folder: RunFolder) -> list[dict[str, Any]]:
    records = map(json.loads, _lines_up_to(folder.metrics, math.inf))
    return [record for record in records if record["split"] == "train"]


def _lines_up_to(path: epath.Path, step: float) -> list[str]:
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    # A line without its newline was cut short by a kill.
    return [line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= step]
