"""A model, its optimiser and its devices, put together as compiled functions."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from revsum_jax.batch import Batch
from revsum_jax.config import Config
from revsum_jax.corpus.arrays import Split
from revsum_jax.corpus.plan import Shapes, predict_split
from revsum_jax.kernels.compute import Compute
from revsum_jax.layers import Tree
from revsum_jax.layers.bilstm import panels_for
from revsum_jax.models.base import initial_params, param_shapes
from revsum_jax.parallel.sharding import DataParallel, own_rows, place
from revsum_jax.tasks.registry import build_model, frozen_parts, registered
from revsum_jax.tokens.vocabulary import Vocabulary
from revsum_jax.training.optimizer import build_optimizer
from revsum_jax.training.step import Constants, Totals, TrainState, predict_batch, train_steps


class Trainer:
    def __init__(
        self,
        config: Config,
        parallel: DataParallel,
        compute: Compute,
        vocabulary: Vocabulary,
        steps_per_epoch: int,
    ) -> None:
        self.parallel, self._config = parallel, config
        self._frozen_parts = frozen_parts(config.model)
        by_pair = config.data.pair_buckets and registered(config.model.name).model.reads_pairs
        compute = dataclasses.replace(compute, pairs_fit=by_pair and not self._frozen_parts)
        self.model, frozen = build_model(config.model, vocabulary, compute)
        self._vectors, self._microbatches = vocabulary.vectors, config.train.microbatches
        self._optimizer = build_optimizer(config.optimizer, steps_per_epoch)
        self._init_key, dropout_key = jax.random.split(jax.random.key(config.seed))
        self.constants = parallel.replicate(
            Constants(jax.random.key_data(dropout_key), frozen, np.array(steps_per_epoch, np.int32))
        )
        self._steps = parallel.update_function(
            functools.partial(train_steps, self.model, self._optimizer, self._microbatches),
            **compute.compiler_options,
        )
        self._on_device = functools.cache(lambda count: parallel.replicate(np.int32(count)))
        self._lay_out = jax.jit(
            functools.partial(panels_for, compute), out_shardings=parallel.replicated
        )
        self._forward = parallel.row_function(
            functools.partial(predict_batch, self.model), **compute.compiler_options
        )

    def shapes(self, vocabulary: Vocabulary) -> Shapes:
        buckets = () if self._frozen_parts else self._config.data.buckets  # It reads no token.
        shapes = Shapes.of(self._config.train.batch_size, buckets, vocabulary)
        shapes = shapes.for_pairs() if self.model.compute.pairs_fit else shapes
        return shapes._replace(one_width=self.model.padding_is_free)

    def fresh_params(self) -> Tree:
        return initial_params(self.model, self._init_key, self._vectors)

    def blank_params(self) -> Tree:
        """Zeros on the host, for a load to go by. Unlike random ones, they need no compiling."""
        shapes = param_shapes(self.model)
        trained = {name: shapes[name] for name in shapes if name not in self._frozen_parts}
        return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), trained)

    def initial_trees(self, params: Tree) -> dict[str, Any]:
        """What a checkpoint holds, before any training, on the host."""
        opt_state = jax.jit(self._optimizer.init)(params)
        return jax.device_get({"params": params, "opt_state": opt_state})

    def initial_state(self, params: Tree | None = None) -> TrainState:
        trees = self.initial_trees(params or self.fresh_params())
        return self.parallel.replicate(TrainState(np.array(0, np.int32), **trees))

    def steps(self, state: TrainState, batches: Batch, count: int) -> tuple[TrainState, Totals]:
        """Dispatches an update for each of the first `count` stacked batches, and returns at once.

        `state` is donated: don't use it again.
        """
        return self._steps(state, (self.constants, self._on_device(count)), batches)

    def forward(self, params: Tree) -> Callable[[Batch], jax.Array]:
        """The model's `predict`. Each host passes it its own rows."""
        variables = {"params": params} | self._lay_out(params)
        return lambda batch: self._forward(
            variables, self.constants, place(batch, self.parallel.by_row)
        )

    def predict(self, params: Tree, split: Split, shapes: Shapes) -> np.ndarray:
        """The outputs for every review, the same on every host."""
        on_cpu = self.parallel.chip.platform == "cpu"
        predict_rows = self.forward(params)

        def forward(batch: Batch) -> jax.Array:
            outputs = self.parallel.to_every_device(predict_rows(batch))
            # A CPU's devices share their threads, and a queue of collectives can deadlock them.
            return outputs.block_until_ready() if on_cpu else outputs

        shapes = shapes._replace(batch_size=shapes.batch_size // self._microbatches)
        return predict_split(forward, split, shapes, own_rows)
