"""What shows that saved arrays are intact."""

import zlib
from typing import Any

import jax
import numpy as np


def checksum(tree: Any) -> int:
    crc = 0
    for leaf in jax.tree.leaves(tree):
        crc = zlib.crc32(np.ascontiguousarray(leaf).data, crc)
    return crc
