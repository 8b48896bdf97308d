"""Data parallelism over one mesh axis. Only this module knows `shard_map` from `pmap`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from revsum_jax.config import RuntimeConfig
from revsum_jax.errors import UserError
from revsum_jax.parallel.devices import Chip, open_devices

AXIS = "data"


def own_rows(rows: np.ndarray) -> np.ndarray:
    """This host's share of a batch's rows, which lie along the last axis."""
    return np.split(rows, jax.process_count(), axis=-1)[jax.process_index()]


def place(tree: Any, sharding: NamedSharding) -> Any:
    """Puts each host's own share on its own devices. Nothing passes between hosts."""
    if sharding.is_fully_addressable:
        return jax.device_put(tree, sharding)
    assert isinstance(sharding.mesh, Mesh)
    with jax.transfer_guard("allow"):  # It is explicit, but JAX doesn't count it so.
        return multihost_utils.host_local_array_to_global_array(tree, sharding.mesh, sharding.spec)


class DataParallel:
    """Every device holds all the parameters and an equal share of each batch's rows."""

    def __init__(self, runtime: RuntimeConfig, batch_size: int, microbatches: int = 1) -> None:
        by_host = open_devices(runtime)
        self.local_devices = by_host[jax.process_index()]
        self.devices = [device for devices in by_host for device in devices]
        self.chip = Chip.of(self.local_devices[0])
        check_batch_size(batch_size, len(self.devices), microbatches)
        self._use_pmap = runtime.parallelism == "pmap"
        # In host order, which `own_rows` relies on. Explicit axes would break linen's gathers.
        self._mesh = Mesh(np.array(self.devices), (AXIS,), (AxisType.Auto,))
        self.replicated = NamedSharding(self._mesh, PartitionSpec())
        self.by_row = NamedSharding(self._mesh, PartitionSpec(AXIS))
        self.stacked = NamedSharding(self._mesh, PartitionSpec(None, AXIS))  # [steps, rows, ...]
        self.to_every_device = jax.jit(lambda array: array, out_shardings=self.replicated)
        self._largest = jax.jit(jnp.max, out_shardings=self.replicated)

    def connect_hosts(self) -> None:
        """Runs a collective over each group of devices in use, while the hosts are in step.

        On CPUs a group's first one waits only 30 s, and staging or compiling can differ by more.
        """
        if jax.process_count() > 1:
            self.largest_among_hosts(0).block_until_ready()
            multihost_utils.broadcast_one_to_all(np.zeros(1, np.float32))

    def replicate(self, tree: Any) -> Any:
        """Every host must pass the same values."""
        return place(tree, self.replicated)

    def largest_among_hosts(self, value: int) -> jax.Array:
        return self._largest(place(np.full(len(self.local_devices), value, np.int32), self.by_row))

    def update_function(self, per_device: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        """Compiles `(state, constants, stacked batches) -> replicated results`; donates state."""
        if not self._use_pmap:
            sharded = self._shard_map(per_device, self.stacked, self.replicated)
            return jax.jit(sharded, donate_argnums=0, compiler_options=options)
        mapped = jax.pmap(
            per_device,
            AXIS,
            in_axes=(None, None, 0),
            out_axes=None,
            donate_argnums=0,
            devices=self.devices,
        )

        def with_device_axis(array: jax.Array) -> jax.Array:
            count = len(self.local_devices)
            return array.reshape(len(array), count, -1, *array.shape[2:]).swapaxes(0, 1)

        def update(*arguments: Any) -> Any:
            # `pmap` sees one host's share, on a mesh of its own. Converting moves no data.
            specs = (self.replicated.spec, self.replicated.spec, self.stacked.spec)
            state, constants, batch = multihost_utils.global_array_to_host_local_array(
                arguments, self._mesh, specs
            )
            return self.replicate(mapped(state, constants, jax.tree.map(with_device_axis, batch)))

        return update

    def row_function(self, per_device: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        """Compiles `(params, constants, batch) -> one result per row`."""
        sharded = self._shard_map(per_device, self.by_row, self.by_row)
        return jax.jit(sharded, compiler_options=options)

    def _shard_map(
        self, per_device: Callable[..., Any], batch: NamedSharding, output: NamedSharding
    ) -> Any:
        # Without `check_vma` no collective is implied, as under `pmap`. With it, JAX would take
        # cuDNN's outputs for replicated, and sum their gradients over the devices.
        return jax.shard_map(
            per_device,
            mesh=self._mesh,
            in_specs=(self.replicated.spec, self.replicated.spec, batch.spec),
            out_specs=output.spec,
            check_vma=False,
        )


def check_batch_size(batch_size: int, devices: int, microbatches: int) -> None:
    multiple = devices * microbatches
    if batch_size % multiple:
        below = batch_size // multiple * multiple
        sizes = " or ".join(str(size) for size in (below, below + multiple) if size)
        passes = f" x train.microbatches={microbatches}" if microbatches > 1 else ""
        raise UserError(
            f"train.batch_size={batch_size} doesn't divide among {devices} devices{passes}; "
            f"try {sizes}."
        )
