"""What the benchmark asks of an implementation."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from revsum_jax.bench.cases import Case
from revsum_jax.bench.workload import Workload
from revsum_jax.config import Config


class Job(NamedTuple):
    """The same for every implementation. Its runtime settings name the platform and precision."""

    config: Config
    workload: Workload
    inference: bool


class Variant(NamedTuple):
    """One way to run an implementation."""

    lstm: str
    precision: str
    cuda_graphs: bool = False
    torch_compile: bool = False


class Runner(Protocol):
    def run(self, case: Case, steps: int) -> float:
        """Returns once the device has done the steps, with the seconds spent waiting for input."""
        ...

    def peak_device_bytes(self) -> int | None:
        """None on a CPU."""
        ...

    def multiplier(self, size: int) -> tuple[Callable[[], object], int]:
        """A function that multiplies square matrices and waits, and how many pairs it takes."""
        ...
