"""The fourth stage: the newest checkpoint, or else the weights that a new run starts with."""

import logging

import jax
import numpy as np

from revsum_jax.layers import Tree
from revsum_jax.layers.adapter import anchored
from revsum_jax.models.stars import StarClassifier
from revsum_jax.parallel import cluster
from revsum_jax.pretrained.weights import read_weights
from revsum_jax.runs.checkpoints import recover_newest
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.hub import open_run
from revsum_jax.runs.weights import load_params
from revsum_jax.tokens.hub_vectors import with_hub_vectors
from revsum_jax.training.migration import rescore_checkpoints
from revsum_jax.training.setup import Setup
from revsum_jax.training.step import TrainState

logger = logging.getLogger(__name__)


def start_or_restore(setup: Setup, folder: RunFolder) -> TrainState:
    trainer = setup.trainer
    like = trainer.initial_trees(trainer.blank_params())

    def load() -> tuple[int, Tree]:
        if newest := recover_newest(folder, like):
            logger.info("Resuming from step %d.", newest[0])
            return newest
        return 0, trainer.initial_trees(_starting_params(setup, like["params"]))

    def merit(params: Tree) -> float:
        return setup.task.merit(setup.dev_scores(trainer.parallel.replicate(params)))

    step, trees = cluster.load_on_leader(load, like)
    if setup.config.data.reader_version == 1:
        rescore_checkpoints(folder, like["params"], merit)
    return trainer.parallel.replicate(TrainState(np.array(step, np.int32), **trees))


def _starting_params(setup: Setup, like: Tree) -> Tree:
    """Fresh parameters, with whatever the config takes from elsewhere."""
    model, vocabulary = setup.config.model, setup.prepared.corpus.vocabulary
    if ancestor := setup.config.train.start_from:
        params, encodings = load_params(open_run(ancestor), like)[1], setup.plan.split.encoding
        if isinstance(setup.trainer.model, StarClassifier):
            params["adapter"] = anchored(params["adapter"], encodings)
        return params
    fresh = jax.device_get(setup.trainer.fresh_params())
    if model.pretrained and vocabulary.architecture:
        return fresh | read_weights(model.pretrained, vocabulary.architecture)
    if model.embeddings_from:
        table, spellings = fresh["embedding"]["table"], vocabulary.tokenizer.spellings()
        table = with_hub_vectors(table, spellings, model.embeddings_from)
        return fresh | {"embedding": {"table": table}}
    return fresh
