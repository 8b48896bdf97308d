"""A run's best checkpoint, or an export, with its model."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Callable
from typing import Any

import jax

from revsum_jax.batch import Batch
from revsum_jax.config import RuntimeConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.corpus.arrays import encode_split
from revsum_jax.corpus.plan import Shapes, empty_batches
from revsum_jax.errors import UserError
from revsum_jax.inference.legibility import Reader
from revsum_jax.kernels.compute import compute_for
from revsum_jax.kernels.cpu import library
from revsum_jax.layers import Tree
from revsum_jax.layers.bilstm import panels_for
from revsum_jax.models.base import param_shapes
from revsum_jax.parallel.devices import Chip
from revsum_jax.reading.fingerprints import Learned
from revsum_jax.reading.records import Review
from revsum_jax.runs.folder import checksum
from revsum_jax.runs.hub import open_run
from revsum_jax.runs.weights import load_params
from revsum_jax.system.cache import cache_key
from revsum_jax.system.storage import Name
from revsum_jax.tasks.registry import build_model, runtime_for, task_for
from revsum_jax.tasks.task import Use
from revsum_jax.tokens.vocabulary import Vocabulary

_MAX_DEFAULT_BATCH = 256  # A run from a large slice would pad one review to thousands.
_NATIVE_ENCODER_BATCH = 64
# What another kind of run lacks, a config that trains this kind, and where it is used.
_USES: dict[Use, tuple[str, str, str]] = {
    "rate": ("gives no ratings of single reviews", "music", "`revsum predict`"),
    "summarize": ("writes no summaries", "summarizer", "`revsum summarize` and --summarizer"),
    "decide": ("rates no text", "decsum_yelp", "`revsum decsum`"),
    "extract": ("not an extractor", "extractor", "--extractor"),
}


def _moved_to_device(tree: Tree) -> Tree:
    """In place and one array at a time, so that a CPU never holds all the weights twice."""
    for name in tree:
        if isinstance(tree[name], dict):
            _moved_to_device(tree[name])
        else:
            tree[name] = jax.block_until_ready(jax.device_put(tree[name], jax.local_devices()[0]))
    return tree


class LoadedRun:
    def __init__(self, run: Name, batch_size: int | None = None) -> None:
        if batch_size is not None and batch_size < 1:
            raise UserError(f"The batch size must be 1 or more, not {batch_size}.")
        self.name, self.folder = os.fspath(run), open_run(run)
        self.manifest = self.folder.read_manifest()
        config = self.manifest.config
        self.task = task_for(config)
        self.vocabulary = vocabulary = Vocabulary.load(self.folder.vocabulary)
        self._batch_size = batch_size
        self._rows = batch_size or min(config.train.batch_size, _MAX_DEFAULT_BATCH)
        config = with_overrides(config, {"train.batch_size": self._rows, "train.microbatches": 1})
        # The best that this machine has, whatever the run was trained on.
        best = with_overrides(RuntimeConfig(), {"precision": self.task.precision_in_use()})
        chip = Chip.of(jax.local_devices()[0])
        runtime = runtime_for(dataclasses.replace(config, runtime=best), vocabulary, chip)
        self.model, frozen = build_model(config.model, vocabulary, compute_for(runtime))
        self.step, params = load_params(self.folder, param_shapes(self.model))
        if self._suits_the_native_encoder():
            compute = dataclasses.replace(self.model.compute, native_encoder=True)
            self.model = self.model.clone(compute=compute)
        self.shapes = self.shapes_for(vocabulary)
        self.variables = _moved_to_device({"params": params} | frozen)
        lay_out = jax.jit(functools.partial(panels_for, self.model.compute))
        self.variables |= lay_out(self.variables["params"])

    def shapes_for(self, vocabulary: Vocabulary) -> Shapes:
        """The batches for texts within that vocabulary's limits."""
        buckets, free = self.manifest.config.data.buckets, self.model.padding_is_free
        if vocabulary.architecture and free:
            return Shapes.of(self._batch_size or _NATIVE_ENCODER_BATCH, (), vocabulary)
        if vocabulary.architecture and not self._batch_size:
            # A transformer's activations soon outgrow a CPU's cache.
            return Shapes.by_tokens(buckets, vocabulary, on_cpu=1024)
        return Shapes.of(self._rows, buckets, vocabulary)._replace(one_width=free)

    def _suits_the_native_encoder(self) -> bool:
        sizes = self.vocabulary.architecture
        if not (self.model.predicts_natively and sizes and not sizes.reach):
            return False
        return jax.default_backend() == "cpu" and not library.unavailable_because()

    def require(self, use: Use) -> None:
        if use not in self.task.uses:
            (lack, config, _), (*_, own) = _USES[use], _USES[self.task.uses[0]]
            raise UserError(
                f"{self.name} is a {self.model.config.name} model for {own}, and {lack}. "
                f"`revsum train --config {config}` trains one for this."
            )

    @property
    def arithmetic(self) -> str:
        """Names whatever decides how the outputs are rounded."""
        compute = self.model.compute
        return library.instruction_set() if compute.native_encoder else str(compute.dtype)

    @functools.cached_property
    def reader(self) -> Reader:
        return Reader(self.vocabulary)

    @functools.cached_property
    def learned(self) -> Learned:
        return self.folder.read_learned()

    def compiled(self, method: str, *, every_device: bool = False) -> Callable[[Batch], Any]:
        """One of the model's methods, compiled once for each shape of batch.

        With `every_device`, this host's devices take the batches in turn, and each compiles.
        """

        @functools.partial(jax.jit, compiler_options=self.model.compute.compiler_options)
        def forward(variables: Tree, batch: Batch) -> Any:
            return self.model.apply(variables, batch, method=method)

        others = jax.local_devices()[1:] if every_device else []
        copies = [self.variables, *(jax.device_put(self.variables, device) for device in others)]
        turns = itertools.cycle(copies)
        return lambda batch: forward(next(turns), batch)

    def warm_up(self, forward: Callable[[Batch], Any], shapes: Shapes | None = None) -> None:
        """Compiles `forward` for every shape now, so that no later call stalls."""
        split = encode_split(self.vocabulary, [Review("", "")])
        for batch in empty_batches(split, shapes or self.shapes):
            jax.block_until_ready(forward(batch))

    def digest(self) -> str:
        """Changes whenever the outputs would, wherever the folder is."""
        weights = checksum(jax.device_get(self.variables["params"]))
        return cache_key([weights, self.vocabulary.digest(), self.model.config.beam_size])
