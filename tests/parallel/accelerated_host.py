"""A host's program: `accelerated_host.py SCRIPT ARGUMENTS...` takes its CPU for an accelerator.

Like a TPU, that serves one process at a time. Every host prints its back end.
"""

import runpy
import sys
from unittest import mock

from jax._src import xla_bridge

from revsum_jax.kernels import trial
from revsum_jax.kernels.cpu import library
from revsum_jax.kernels.findings import Candidate
from revsum_jax.training import experiment


def only_while_free(*arguments, call=trial.call_in_child):
    assert not xla_bridge.backends_are_initialized()
    return call(*arguments)


def fit_aloud(setup, *others, fit=experiment.fit):
    print(f"Training on {Candidate.of(setup.config.runtime)}.")
    fit(setup, *others)


if __name__ == "__main__":
    del sys.argv[0]
    with (
        mock.patch.object(trial, "expects_accelerator", return_value=True),
        mock.patch.object(trial, "candidates", return_value=[Candidate("scan", 3)]),
        mock.patch.object(trial, "call_in_child", only_while_free),
        mock.patch.object(library, "unavailable_because", return_value="they are hidden"),
        mock.patch.object(experiment, "fit", fit_aloud),
    ):
        runpy.run_path(sys.argv[0], run_name="__main__")
