"""Progress on standard error: a bar on a terminal, and now and then a line in a log file."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


class _LogLines:
    """Turns each redrawing of a bar into a line of its own."""

    def write(self, text: str) -> None:
        if line := text.replace("\x1b[A", "").strip():  # A second bar moves the cursor.
            print(line, file=sys.stderr, flush=True)


def progress(items: Iterable[Any] | None, action: str, unit: str, **options: Any) -> "tqdm[Any]":
    """A bar over `items`, or with None one to update by hand. `options` go to tqdm."""
    display: dict[str, Any] = {"dynamic_ncols": True}
    if not sys.stderr.isatty():
        display = {"file": _LogLines(), "mininterval": 20, "maxinterval": 60}
    options.setdefault("delay", 1)
    return tqdm(items, desc=action, unit=f" {unit}", smoothing=0, **display, **options)
