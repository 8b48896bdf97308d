"""A recurrence spread over a cluster of thread blocks, for either pass of the Hopper LSTM.

A cluster takes one direction of a few reviews, and each of its blocks 64 hidden units, with their
share of the weights in shared memory. At every token a block multiplies that share by what the
whole cluster wrote at the last one. Blocks wait only within their cluster, which the hardware
schedules as a whole.

Registers hold [units, reviews], the transpose of the arrays outside: a tensor-core product takes
64 rows but as few as 8 columns, so this way a small batch still spreads over many blocks.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.mosaic import gpu as mosaic
from jax.experimental.pallas import mosaic_gpu as plgpu

from revsum_jax.kernels.fused import Ref

UNITS = 64
_STRIP = 8  # How many reviews a warp's registers span in one load or store.
# A block's weights are chunks of 32 KB. If they don't all fit, they are streamed from L2.
_RESIDENT_CHUNKS, _STREAMING_SLOTS = 4, 2
_SWIZZLED = (plgpu.TilingTransform((8, 64)), plgpu.SwizzleTransform(128))


class Scratch(NamedTuple):
    weights: Ref
    gathered: Ref  # [reviews, features]: what the cluster wrote at the last token.
    outgoing: Ref  # [parts, reviews, UNITS]: this block's share of that.
    weights_ready: Ref
    gathered_ready: Ref
    all_written: Ref


def in_chunks(weights: jax.Array) -> jax.Array:
    """[2, blocks, outputs, inputs] to [2, blocks, chunks, outputs, inputs / chunks]."""
    _, blocks, outputs, _ = weights.shape
    return weights.reshape(2, blocks, outputs, blocks, -1).swapaxes(2, 3)


def launch(
    kernel: Callable[..., None], outputs: Any, rows: int, weights: jax.Array, *inputs: jax.Array
) -> Any:
    """Runs `kernel(weights, *inputs, *outputs, scratch)`. The first output is the shared one."""
    _, blocks, chunks, *chunk = weights.shape
    _, batch, features = outputs[0].shape
    slots = chunks if chunks <= _RESIDENT_CHUNKS else _STREAMING_SLOTS
    parts = features // (2 * blocks * UNITS)
    scratch = Scratch(
        weights=plgpu.SMEM((slots, *chunk), jnp.bfloat16, transforms=_SWIZZLED),
        gathered=plgpu.SMEM((rows, features // 2), jnp.bfloat16, transforms=_SWIZZLED),
        outgoing=plgpu.SMEM((parts, rows, UNITS), jnp.bfloat16, transforms=_SWIZZLED),
        weights_ready=plgpu.Barrier(num_barriers=slots),
        gathered_ready=plgpu.Barrier(),
        # Two in turn, so that a fast block's next arrival can't count toward this token.
        all_written=plgpu.ClusterBarrier(collective_axes=("block",), num_barriers=2),
    )
    return plgpu.kernel(
        kernel,
        out_type=outputs,
        scratch_types=[scratch],
        grid=(2, batch // rows),
        grid_names=("direction", "tile"),
        cluster=(blocks,),
        cluster_names=("block",),
        compiler_params=plgpu.CompilerParams(
            approx_math=True,
            unsafe_no_auto_barriers=True,  # `Block.share` has the only stores to shared memory.
            lowering_semantics=plgpu.LoweringSemantics.Lane,  # The default can't infer the layouts.
        ),
    )(weights, *inputs)


class Block:
    """One thread block's view of the arrays, and its part in the exchange."""

    def __init__(self, weights: Ref, shared: Ref, scratch: Scratch) -> None:
        self.direction, self._tile, self._block = map(
            jax.lax.axis_index, ("direction", "tile", "block")
        )
        self._weights = weights.at[self.direction, self._block]
        self._shared, self._scratch = shared, scratch
        self._chunks, self._slots = weights.shape[2], scratch.weights.shape[0]
        self._streams = self._chunks > self._slots
        self.shape = (UNITS, scratch.gathered.shape[0])
        self._reviews = pl.ds(self._tile * self.shape[1], self.shape[1])

    def zeros(self) -> jax.Array:
        return _zeros(self.shape)

    def lengths(self, lengths: Ref) -> jax.Array:
        own = _read(lengths.at[self._reviews], plgpu.Layout.WGMMA.reduce(0))
        return plgpu.layout_cast(jax.lax.broadcast_in_dim(own, self.shape, [1]), plgpu.Layout.WGMMA)

    def private(self, array: Ref, time: jax.Array) -> Ref:
        """Its part of [time, 2, tiles, blocks, ...], an array kept in the registers' order."""
        return array.at[time, self.direction, self._tile, self._block]

    def load(self, array: Ref, time: jax.Array) -> list[jax.Array]:
        """Its units of each part of [time, batch, 2 * parts * hidden]. See `widened`."""
        layout = plgpu.Layout.WGMMA_TRANSPOSED  # A warp reads each sector in two halves.
        return [_read(part.transpose((1, 0)), layout) for part in self._parts(array, time)]

    def start(self) -> None:
        for slot in range(self._slots):
            self._fetch_weights(slot, slot)
        if not self._streams:
            self._await_weights()

    def multiply(self, step: jax.Array) -> jax.Array:
        """Its weights times what was last shared, or times zero at first."""
        scratch = self._scratch
        _, outputs, inputs = scratch.weights.shape

        def accumulate(total: Ref) -> jax.Array:
            plgpu.barrier_wait(scratch.gathered_ready)

            @pl.loop(0, self._chunks)  # Unrolled, its addresses would spill the registers.
            def _(chunk: jax.Array) -> None:
                slot = jax.lax.rem(chunk, self._slots)
                if self._streams:
                    plgpu.barrier_wait(scratch.weights_ready.at[slot])
                gathered = scratch.gathered.at[:, pl.ds(chunk * inputs, inputs)]
                plgpu.wgmma(total, scratch.weights.at[slot], gathered.transpose((1, 0)))
                if self._streams:
                    plgpu.wgmma_wait(0)
                    plgpu.commit_smem()  # Until every warp is done with the slot.
                    self._fetch_weights(jax.lax.rem(chunk + self._slots, self._chunks), slot)

            return total[...]

        total = plgpu.ACC((outputs, self.shape[1]), jnp.float32)
        return jax.lax.cond(
            step == 0, lambda: _zeros(total.shape), lambda: pl.run_scoped(accumulate, total)
        )

    def share(self, parts: Sequence[jax.Array], step: jax.Array, time: jax.Array) -> None:
        """Writes its units to the shared output, and starts reading the whole cluster's back."""
        scratch = self._scratch
        for index, part in enumerate(parts):
            part = plgpu.layout_cast(part.astype(jnp.bfloat16), plgpu.Layout.WGMMA)
            outgoing = scratch.outgoing.at[index].transpose((1, 0))
            outgoing[...] = plgpu.layout_cast(part, plgpu.Layout.WGMMA_TRANSPOSED)
        plgpu.commit_smem()
        for index, place in enumerate(self._parts(self._shared, time)):
            plgpu.copy_smem_to_gmem(scratch.outgoing.at[index], place)
        plgpu.wait_smem_to_gmem(0)
        # By itself, the barrier orders memory only within a block.
        _fence("release.cluster")
        plgpu.barrier_arrive(scratch.all_written.at[jax.lax.rem(step, 2)])
        plgpu.barrier_wait(scratch.all_written.at[jax.lax.rem(step, 2)])
        _fence("acquire.cluster")
        _fence("proxy.async.global")  # For the copy engine, which does the reading.
        features = scratch.gathered.shape[1]
        written = self._shared.at[time, self._reviews, pl.ds(self.direction * features, features)]
        plgpu.copy_gmem_to_smem(written, scratch.gathered, scratch.gathered_ready)

    def finish(self) -> None:
        """No copy may be in flight when the block's shared memory is given up."""
        plgpu.barrier_wait(self._scratch.gathered_ready)
        if self._streams:
            self._await_weights()

    def _parts(self, array: Ref, time: jax.Array) -> list[Ref]:
        features, hidden = array.shape[2] // 2, self._chunks * UNITS
        first = self.direction * features + self._block * UNITS
        starts = (first + offset for offset in range(0, features, hidden))
        return [array.at[time, self._reviews, pl.ds(start, UNITS)] for start in starts]

    def _fetch_weights(self, chunk: jax.Array | int, slot: jax.Array | int) -> None:
        scratch = self._scratch
        plgpu.copy_gmem_to_smem(
            self._weights.at[chunk], scratch.weights.at[slot], scratch.weights_ready.at[slot]
        )

    def _await_weights(self) -> None:
        for slot in range(self._slots):
            plgpu.barrier_wait(self._scratch.weights_ready.at[slot])


def strips_shape(rows: int) -> tuple[int, int, int]:
    """[UNITS, rows] as it is saved: in strips, so that a warp's access covers whole sectors."""
    return rows // _STRIP, UNITS, _STRIP


def write_strips(strips: Ref, value: jax.Array) -> None:
    """From registers straight into global memory. Newer JAX refuses this unless it coalesces."""
    for index in range(strips.shape[0]):
        strips[index] = value[:, index * _STRIP : (index + 1) * _STRIP]


def read_strips(strips: Ref) -> jax.Array:
    """What `write_strips` wrote, by the same accesses."""
    return jnp.concatenate([_read(strips.at[index]) for index in range(strips.shape[0])], axis=1)


def widened(loaded: jax.Array) -> jax.Array:
    """Apart from `Block.load`, since this waits for the memory and the product needn't."""
    return plgpu.layout_cast(loaded, plgpu.Layout.WGMMA).astype(jnp.float32)


def _read(array: Ref, layout: Any = plgpu.Layout.WGMMA) -> jax.Array:
    """From global memory straight into registers, which JAX 0.11.2 does only unoptimized."""
    return plgpu.load(array, layout=layout, optimized=False)  # type: ignore[call-arg, unused-ignore]


def _fence(kind: str) -> None:
    """Pallas has none for global memory."""

    @plgpu.inline_mgpu()
    def fence(_: object) -> None:
        mosaic.utils.inline_ptx(f"fence.{kind};", has_side_effects=True)  # type: ignore[attr-defined, unused-ignore]

    fence()


def _zeros(shape: Sequence[int]) -> jax.Array:
    return plgpu.layout_cast(jnp.zeros(shape), plgpu.Layout.WGMMA)
