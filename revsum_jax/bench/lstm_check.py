"""`python -m revsum_jax.bench.lstm_check PLATFORM BACKEND`: a back end against the reference."""

import json
import sys

import jax

from revsum_jax.errors import UserError
from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.check import TOLERANCES, errors_from_reference
from revsum_jax.models.compute import check_backend

# The paper's two layers, with a batch that fills no tile exactly.
_SIZES = {"time": 64, "batch": 37, "hidden": 256}
_LAYERS = {"first": {"features": 300, "vocabulary": 1000}, "second": {"features": 512}}


def main(platform: str, name: str) -> int:
    try:
        device = jax.devices(platform)[0]
        check_backend(name, device)
    except (RuntimeError, UserError) as error:
        sys.exit(f"Can't check {name} on {platform}: {error}")
    checks = []
    for layer, sizes in _LAYERS.items():
        for precision, tolerance in TOLERANCES.items():
            with jax.default_device(device):
                errors = errors_from_reference(BACKENDS[name].bilstm, precision, **_SIZES, **sizes)
            passed = all(error <= tolerance for error in errors.values())
            checks.append(
                {"layer": layer, "precision": precision, "passed": passed, "errors": errors}
            )
    found = {"lstm": name, "device": device.device_kind, "jax": jax.__version__}
    print(json.dumps(found | {"checks": checks}))
    return 0 if all(check["passed"] for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
