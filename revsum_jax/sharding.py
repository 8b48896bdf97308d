"""Data parallelism over one mesh axis. Only this module knows `shard_map` from `pmap`."""

from collections.abc import Callable
from typing import Any

import jax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from revsum_jax.config import RuntimeConfig
from revsum_jax.errors import UserError

AXIS = "data"


class DataParallel:
    """Every device holds all the parameters and an equal share of each batch's rows."""

    def __init__(self, runtime: RuntimeConfig, batch_size: int) -> None:
        self.devices = _find_devices(runtime)
        count = len(self.devices)
        if batch_size % count:
            below = batch_size // count * count
            sizes = " or ".join(str(size) for size in (below, below + count) if size)
            raise UserError(
                f"train.batch_size={batch_size} doesn't divide among {count} devices; try {sizes}."
            )
        self._use_pmap = runtime.parallelism == "pmap"
        # The default, explicit axes, would break linen's gathers.
        self._mesh = jax.make_mesh((count,), (AXIS,), (AxisType.Auto,), devices=self.devices)
        self.replicated = NamedSharding(self._mesh, PartitionSpec())
        self.by_row = NamedSharding(self._mesh, PartitionSpec(AXIS))
        self.stacked = NamedSharding(self._mesh, PartitionSpec(None, AXIS))  # [steps, rows, ...]

    def replicate(self, tree: Any) -> Any:
        return jax.device_put(tree, self.replicated)

    def update_function(self, per_device: Callable[..., Any]) -> Callable[..., Any]:
        """Compiles `(state, constants, stacked batches) -> replicated results`; donates state."""
        if not self._use_pmap:
            sharded = self._shard_map(per_device, self.stacked, self.replicated)
            return jax.jit(sharded, donate_argnums=0)
        mapped = jax.pmap(
            per_device,
            AXIS,
            in_axes=(None, None, 0),
            out_axes=None,
            donate_argnums=0,
            devices=self.devices,
        )

        def with_device_axis(array: jax.Array) -> jax.Array:
            return array.reshape(len(array), len(self.devices), -1, *array.shape[2:]).swapaxes(0, 1)

        def update(state: Any, constants: Any, batch: Any) -> Any:
            # `pmap` has a mesh of its own; naming ours again moves no data.
            return self.replicate(mapped(state, constants, jax.tree.map(with_device_axis, batch)))

        return update

    def row_function(self, per_device: Callable[..., Any]) -> Callable[..., Any]:
        """Compiles `(params, constants, batch) -> one result per row`."""
        return jax.jit(self._shard_map(per_device, self.by_row, self.by_row))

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


def _find_devices(runtime: RuntimeConfig) -> list[jax.Device]:
    try:
        devices = jax.local_devices(
            backend=None if runtime.platform == "auto" else runtime.platform
        )
    except RuntimeError as error:
        raise UserError(
            f"runtime.platform={runtime.platform}, but JAX has no such device here. The cuda and "
            f"tpu extras install its plug-ins. ({error})"
        ) from error
    if runtime.devices and runtime.devices > len(devices):
        raise UserError(f"runtime.devices={runtime.devices}, but JAX sees {len(devices)}.")
    return devices[: runtime.devices]
