"""Which LSTM back end "auto" takes: the scan, unless another proves itself on this device."""

import importlib.metadata
import json
import logging
import statistics
import timeit
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.check import TOLERANCES, errors_from_reference, random_problem
from revsum_jax.system.cache import cached_folder
from revsum_jax.version import __version__

logger = logging.getLogger(__name__)

_DEFAULT = "scan"
_CHALLENGERS = ("cudnn",)
_TRIAL_TOKENS = 96


class Trial(NamedTuple):
    precision: str
    batch: int  # On one device.
    hidden: int


def choose_backend(device: jax.Device, trial: Trial) -> str:
    """Holds the trial once per kind of device, library version and size, and logs its outcome."""
    challengers = [
        name
        for name in _CHALLENGERS
        if not BACKENDS[name].obstacle(device, trial.hidden, trial.precision)
    ]
    if not challengers:
        return _DEFAULT

    def hold_trial(folder: Path) -> None:
        with jax.default_device(device):
            outcome = _outcome(challengers, trial)
        (folder / "choice.json").write_text(json.dumps(outcome))

    key = [device.device_kind, device.client.platform_version, _versions(), challengers, trial]
    path = cached_folder("lstm", key, hold_trial) / "choice.json"
    outcome = json.loads(path.read_text())
    findings = "; ".join(f"{name} {finding}" for name, finding in outcome["findings"].items())
    logger.info(
        "Chose the %s LSTM: %s. Delete %s to retry.", outcome["lstm"], findings, path.parent
    )
    return outcome["lstm"]


def _outcome(challengers: list[str], trial: Trial) -> dict[str, Any]:
    sizes = {"time": _TRIAL_TOKENS, "batch": trial.batch, "hidden": trial.hidden}
    sizes["features"] = 2 * trial.hidden
    seconds, findings = {_DEFAULT: _seconds(_DEFAULT, trial.precision, sizes)}, {}
    for name in challengers:
        try:
            errors = errors_from_reference(BACKENDS[name].bilstm, trial.precision, **sizes)
            if all(error <= TOLERANCES[trial.precision] for error in errors.values()):
                seconds[name] = _seconds(name, trial.precision, sizes)
            else:
                findings[name] = f"disagrees with the reference ({errors})"
        except Exception as error:  # Whatever a vendor's library raises, the scan still works.
            findings[name] = f"failed ({error!r})"
    findings |= {name: f"took {1000 * value:.1f} ms" for name, value in seconds.items()}
    return {"lstm": min(seconds, key=seconds.__getitem__), "findings": findings}


def _seconds(name: str, precision: str, sizes: dict[str, int]) -> float:
    """One layer's forward and backward pass, on rows as full as a bucket's."""
    inputs, lengths, weights = random_problem(**sizes)
    lengths = len(inputs) - lengths // 4

    @jax.jit
    def gradients(inputs: jax.Array, lengths: jax.Array, weights: Any) -> Any:
        lstm, dtype = BACKENDS[name].bilstm, jnp.dtype(precision)
        outputs, vjp = jax.vjp(lambda x, w: lstm(x, lengths, w, dtype), inputs, weights)
        return vjp(outputs)

    def run() -> None:
        jax.block_until_ready(gradients(inputs, lengths, weights))

    run()
    return statistics.median(timeit.repeat(run, number=1, repeat=9))


def _versions() -> list[str]:
    installed = (f"{each.name} {each.version}" for each in importlib.metadata.distributions())
    return [__version__, *sorted(each for each in installed if "jax" in each or "cudnn" in each)]
