"""A host's program: `late_host.py SCRIPT ARGUMENTS...` runs that, but dawdles before training."""

import runpy
import sys
import time
from unittest import mock

from revsum_jax.training import fit

DELAY_SECONDS = 45  # Gloo gives a new group of devices 30 s to connect.


def run_late(*arguments, run=fit._loop):
    time.sleep(DELAY_SECONDS)
    run(*arguments)


if __name__ == "__main__":
    del sys.argv[0]
    with mock.patch.object(fit, "_loop", run_late):
        runpy.run_path(sys.argv[0], run_name="__main__")
