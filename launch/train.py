"""`python launch/train.py --config configs/movies.py`, the same as `revsum train`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # A bare checkout works too.

from revsum_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
