"""`python -m revsum_jax.bench.lstm_check PLATFORM`: each back end against the reference."""

import json
import sys

import jax

from revsum_jax.kernels import BACKENDS
from revsum_jax.kernels.check import TOLERANCES, errors_from_reference

# The paper's second layer, with a batch that fills no tile exactly.
_SIZES = {"time": 64, "batch": 37, "features": 512, "hidden": 256}


def main(platform: str) -> int:
    try:
        device = jax.devices(platform)[0]
    except RuntimeError as error:
        sys.exit(f"JAX has no {platform} device here: {error}")
    checks = []
    for name in sorted(BACKENDS.keys() - {"reference"}):
        for precision, tolerance in TOLERANCES.items():
            with jax.default_device(device):
                errors = errors_from_reference(BACKENDS[name], precision, **_SIZES)
            passed = all(error <= tolerance for error in errors.values())
            checks.append(
                {"lstm": name, "precision": precision, "passed": passed, "errors": errors}
            )
    print(json.dumps({"device": device.device_kind, "jax": jax.__version__, "checks": checks}))
    return 0 if all(check["passed"] for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
