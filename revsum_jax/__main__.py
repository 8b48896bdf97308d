"""`python -m revsum_jax`, the same as `revsum`."""

import sys

from revsum_jax.cli import main

sys.exit(main())
