"""A host's program: `renumbered_host.py SCRIPT ARGUMENTS...` runs that as a TPU's worker would.

On a slice, JAX numbers its processes by their chips' places, and not as the workers are numbered.
"""

import runpy
import sys
from unittest import mock

from jax._src.lib import xla_client


def renumbered(*, node_id, num_nodes, make=xla_client.make_cpu_client, **options):
    return make(node_id=num_nodes - 1 - node_id, num_nodes=num_nodes, **options)


if __name__ == "__main__":
    del sys.argv[0]
    with mock.patch.object(xla_client, "make_cpu_client", renumbered):
        runpy.run_path(sys.argv[0], run_name="__main__")
