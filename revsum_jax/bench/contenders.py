"""The implementations that can be timed, and the ways that each is allowed to run."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from revsum_jax.bench.cases import Padding
from revsum_jax.bench.job import Job, Runner, Variant
from revsum_jax.errors import UserError

OURS = "revsum"
_DEFAULT_PEER = "flax_padded"
_TORCH_MODEL = "review_centric"  # The Flax peers swap only the LSTM, so they suit every model.


class Contender(NamedTuple):
    framework: str
    padding: Padding
    lstms: tuple[str, ...] = ()  # Ours takes the config's.
    tuned: bool = True


_OUR_BACKENDS = {
    f"{OURS}_{lstm}": Contender("jax", "bucket", (lstm,))
    for lstm in ("native", "scan", "cudnn", "fused_gpu", "fused_tpu")
}
CONTENDERS = {
    OURS: Contender("jax", "bucket"),
    "flax_padded": Contender("jax", "limit", ("flax",)),
    "flax_stock": Contender("jax", "bucket", ("flax",)),
    "torch_padded": Contender("torch", "longest", ("unmasked",), tuned=False),
    "torch_tuned": Contender("torch", "bucket", ("reversed", "packed")),
    "torch_unmasked": Contender("torch", "bucket", ("unmasked",)),
    **_OUR_BACKENDS,
}


def choose_peers(named: Sequence[str] | None, model: str = _TORCH_MODEL) -> list[str]:
    """What `--peers` asks for: one peer without the flag, and the others when it names none."""
    peers = [
        name
        for name, contender in CONTENDERS.items()
        if name != OURS and (contender.framework == "jax" or model == _TORCH_MODEL)
    ]
    if named is None:
        return [_DEFAULT_PEER]
    if not named:
        return [name for name in peers if name not in (_DEFAULT_PEER, *_OUR_BACKENDS)]
    if unknown := set(named) - {*peers, "none"}:
        raise UserError(
            f"--peers takes {', '.join(peers)} or none for {model}, not {min(unknown)!r}."
        )
    return [name for name in peers if name in named]


def variants_of(name: str, job: Job) -> list[Variant]:
    """A peer is reported in the fastest of these."""
    contender, runtime = CONTENDERS[name], job.config.runtime
    if name == OURS or name in _OUR_BACKENDS:
        return [Variant(lstm, runtime.precision) for lstm in contender.lstms or [runtime.lstm]]
    if not contender.tuned:
        return [Variant(lstm, "float32") for lstm in contender.lstms]
    is_torch = contender.framework == "torch"
    on_cuda = is_torch and runtime.platform == "gpu"
    precisions = ["bfloat16", "float32", *["float16"] * on_cuda]
    plain = [Variant(*each) for each in itertools.product(contender.lstms, precisions)]
    # Packing can be neither compiled nor captured.
    static = [variant for variant in plain if is_torch and variant.lstm != "packed"]
    # Compiling takes most of a minute, so only the precision that suits the device gets it.
    compiled = [v._replace(torch_compile=True) for v in static if v.precision == runtime.precision]
    # Graphs come last, since a failed capture can spoil the process.
    return plain + compiled + [variant._replace(cuda_graphs=True) for variant in static if on_cuda]


def build_runner(name: str, job: Job, variant: Variant) -> Runner:
    contender = CONTENDERS[name]
    if contender.framework == "torch":
        from revsum_jax.bench.peers.torch_runner import TorchRunner

        return TorchRunner(job, variant, tuned=contender.tuned)
    from revsum_jax.bench.jax_runner import JaxRunner

    return JaxRunner(job, variant)
