"""What trials have found on this kind of machine, and the LSTM back end that follows from it."""

import importlib.metadata
import json
import math
from pathlib import Path
from typing import NamedTuple

from revsum_jax.config import RuntimeConfig
from revsum_jax.parallel.devices import Chip
from revsum_jax.system.cache import cache_key, cache_root, is_intact
from revsum_jax.version import __version__

FILE = "findings.json"
# Tried beside the scan. Not fused_gpu, which has passed a trial and also given a wrong result: see
# docs/design/accelerator-kernels.md.
CHALLENGERS = ("cudnn", "fused_tpu")
# The rest is for the weights, the optimiser, the other layers and the corpus.
_MEMORY_SHARE = 0.5


class Sizes(NamedTuple):
    """Of the largest batch that a model's LSTMs take on one device."""

    time: int
    batch: int
    hidden: int
    layers: int  # Those whose activations are held at once.


class Candidate(NamedTuple):
    """Values for these fields of `RuntimeConfig`."""

    lstm: str
    unroll: int | None = None
    capture_loops: bool = False

    @classmethod
    def of(cls, runtime: RuntimeConfig) -> "Candidate":
        return cls(runtime.lstm, runtime.unroll, runtime.capture_loops)

    def __str__(self) -> str:
        unrolled = f" unrolled {self.unroll}x" if (self.unroll or 1) > 1 else ""
        return f"{self.lstm} LSTM{unrolled}" + " with captured loops" * self.capture_loops


class Finding(NamedTuple):
    """For one layer's forward and backward pass."""

    candidate: Candidate
    seconds: float = 0.0
    bytes_per_token: float = 0.0
    failure: str | None = None

    def needs(self, sizes: Sizes) -> float:
        return self.bytes_per_token * sizes.time * sizes.batch * sizes.layers

    def fits(self, chip: Chip, sizes: Sizes) -> bool:
        return self.needs(sizes) <= _MEMORY_SHARE * chip.memory


def shelf(chip: Chip, precision: str, hidden: int) -> str:
    """The place in the cache for trials that differ only in their batch's shape."""
    installed = (f"{each.name} {each.version}" for each in importlib.metadata.distributions())
    libraries = sorted({x for x in installed if any(y in x for y in ("jax", "cudnn", "libtpu"))})
    key = [__version__, CHALLENGERS, libraries, chip.kind, chip.software, precision, hidden]
    return f"lstm/{cache_key(key)}"


def write_findings(folder: Path, sizes: Sizes, findings: list[Finding]) -> None:
    (folder / FILE).write_text(json.dumps([sizes, findings]))


def read_findings(folder: Path) -> tuple[Sizes, list[Finding]]:
    sizes, findings = json.loads((folder / FILE).read_bytes())
    return Sizes(*sizes), [Finding(Candidate(*name), *rest) for name, *rest in findings]


def best_found(chip: Chip, precision: str, sizes: Sizes, *, may_capture: bool) -> Candidate | None:
    """By the trial nearest to these sizes: the fastest that fits, or else the smallest."""

    def distance(trial: tuple[Sizes, list[Finding]]) -> tuple[float, int]:
        return abs(math.log(trial[0].batch / sizes.batch)), abs(trial[0].time - sizes.time)

    folders = (cache_root() / shelf(chip, precision, sizes.hidden)).glob("*/")
    trials = [read_findings(folder) for folder in sorted(folders) if is_intact(folder)]
    findings = min(trials, key=distance)[1] if trials else []
    sound = [x for x in findings if not x.failure and may_capture >= x.candidate.capture_loops]
    if fitting := [finding for finding in sound if finding.fits(chip, sizes)]:
        return min(fitting, key=lambda finding: finding.seconds).candidate
    return min(sound, key=lambda finding: finding.needs(sizes)).candidate if sound else None
