"""`python -m revsum_jax.bench.lstm_check PLATFORM BACKEND`: a back end against the reference."""

import functools
import json
import sys
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from revsum_jax.kernels import BACKENDS, BiLSTMFunction, reference
from revsum_jax.kernels.check import (
    TOLERANCES,
    both_passes,
    outputs_and_gradients,
    random_problem,
    relative_errors,
)
from revsum_jax.parallel.devices import Chip

# The paper's two layers, with a batch that fills no tile exactly.
_SIZES = {"time": 64, "batch": 37}
_LAYERS = {"first": {"features": 300, "vocabulary": 1000}, "second": {"features": 512}}
_HIDDEN = 256
_LAUNCHES = 50  # On an accelerator, where a race may spoil only some.

UNSUITED = 3  # The exit status where the back end isn't made for this device or JAX.


def check_lstm(
    name: str, device: jax.Device, hidden: int, *precisions: str
) -> list[dict[str, Any]]:
    checks = []
    for layer, sizes in _LAYERS.items():
        with jax.default_device(device):
            problem = random_problem(hidden=hidden, **_SIZES, **sizes)
            expected = jax.device_get(outputs_and_gradients(reference.bilstm, "float32", *problem))
            for precision in precisions:
                launches = 2 if device.platform == "cpu" else _LAUNCHES
                results = _launched(BACKENDS[name].bilstm, precision, problem, launches)
                errors = [relative_errors(actual, expected) for actual in results]
                verdict = _verdict(errors, TOLERANCES[precision])
                checks.append({"layer": layer, "precision": precision, **verdict})
    return checks


def _launched(
    lstm: BiLSTMFunction, precision: str, problem: tuple[Any, ...], count: int
) -> Iterator[dict[str, Any]]:
    """Other weights run in between, or memory read too early would hold the right values."""
    passes = jax.jit(functools.partial(both_passes, lstm, precision))
    *texts, weights = problem
    others = jax.tree.map(jnp.negative, weights)
    for _ in range(count):
        yield jax.device_get(passes(*texts, weights))
        jax.block_until_ready(passes(*texts, others))


def _verdict(launches: list[dict[str, float]], tolerance: float) -> dict[str, Any]:
    wrong = [errors for errors in launches if not all(x <= tolerance for x in errors.values())]
    counts = {"launches": len(launches), "wrong_launches": len(wrong)}
    return {"passed": not wrong, **counts, "errors": (wrong or launches)[0]}


def main(platform: str, name: str) -> int:
    try:
        device = jax.devices(platform)[0]
    except RuntimeError as error:
        sys.exit(f"Can't check {name} on {platform}: {error}")
    obstacles = {
        each: BACKENDS[name].obstacle(Chip.of(device), _HIDDEN, each) for each in TOLERANCES
    }
    if all(obstacles.values()):
        print(f"{name} needs {obstacles['bfloat16']}.", file=sys.stderr)
        return UNSUITED
    precisions = [precision for precision, obstacle in obstacles.items() if not obstacle]
    checks = check_lstm(name, device, _HIDDEN, *precisions)
    found = {"lstm": name, "device": device.device_kind, "jax": jax.__version__}
    print(json.dumps(found | {"checks": checks}))
    return 0 if all(check["passed"] for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
