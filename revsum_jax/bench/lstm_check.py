"""`python -m revsum_jax.bench.lstm_check PLATFORM BACKEND`: a back end against the reference."""

import json
import sys
from typing import Any

import jax

from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.check import TOLERANCES, errors_from_reference
from revsum_jax.parallel.devices import Chip

# The paper's two layers, with a batch that fills no tile exactly.
_SIZES = {"time": 64, "batch": 37}
_LAYERS = {"first": {"features": 300, "vocabulary": 1000}, "second": {"features": 512}}
_HIDDEN = 256

UNSUITED = 3  # The exit status where the back end isn't made for this device or JAX.


def check_lstm(name: str, device: jax.Device, hidden: int, precision: str) -> list[dict[str, Any]]:
    checks = []
    for layer, sizes in _LAYERS.items():
        with jax.default_device(device):
            lstm = BACKENDS[name].bilstm
            errors = errors_from_reference(lstm, precision, hidden=hidden, **_SIZES, **sizes)
        passed = all(error <= TOLERANCES[precision] for error in errors.values())
        checks.append({"layer": layer, "precision": precision, "passed": passed, "errors": errors})
    return checks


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
    checks = [check for each in precisions for check in check_lstm(name, device, _HIDDEN, each)]
    found = {"lstm": name, "device": device.device_kind, "jax": jax.__version__}
    print(json.dumps(found | {"checks": checks}))
    return 0 if all(check["passed"] for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
