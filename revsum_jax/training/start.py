"""What a new run starts with in place of random weights: a checkpoint's, or another run's."""

import dataclasses
import math

import jax

from revsum_jax.config import Config
from revsum_jax.config.fields import flatten
from revsum_jax.data.hub_vectors import with_hub_vectors
from revsum_jax.data.tokenizers import SubwordTokenizer, WordTokenizer
from revsum_jax.data.vocabulary import Vocabulary, with_pair_limits
from revsum_jax.errors import UserError
from revsum_jax.models import Tree, layers_of, model_class
from revsum_jax.models.encoder import EncoderClassifier
from revsum_jax.pretrained.weights import read_weights
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.weights import load_params

# The settings that decide which weights a model has, and what they mean.
_STRUCTURE = (
    *("name", "layers", "embedding_size", "freeze_vectors", "hidden_size", "heads", "residual"),
    *("project_between_layers", "attention_rows", "attention_window"),
)


def inherited_vocabulary(config: Config) -> Vocabulary:
    """That of `train.start_from`, whose model must have the same structure."""
    assert config.train.start_from
    folder = RunFolder(config.train.start_from)
    theirs = folder.read_manifest().config
    before, now = (flatten(x.model) | {"layers": layers_of(x.model)} for x in (theirs, config))
    if flags := [f"--config.model.{n}={before[n]}" for n in _STRUCTURE if before[n] != now[n]]:
        raise UserError(
            f"train.start_from={config.train.start_from} is another model. Pass {' '.join(flags)}."
        )
    vocabulary = Vocabulary.load(folder.vocabulary)
    old, new = theirs.data, config.data
    if issubclass(model_class(config.model.name), EncoderClassifier):
        return with_pair_limits(vocabulary, new.max_tokens, new.max_summary_words)
    if vocabulary.architecture:  # A Longformer's positions were made for its limit.
        return vocabulary
    review = math.ceil(vocabulary.review_limit * new.max_review_words / old.max_review_words)
    summary = math.ceil(vocabulary.summary_limit * new.max_summary_words / old.max_summary_words)
    return dataclasses.replace(vocabulary, review_limit=review, summary_limit=summary)


def starting_params(config: Config, vocabulary: Vocabulary, fresh: Tree) -> Tree:
    """The `fresh` parameters, with whatever the config takes from elsewhere."""
    model = config.model
    if config.train.start_from:
        return load_params(RunFolder(config.train.start_from), like=fresh)[1]
    if model.pretrained and vocabulary.architecture:
        return fresh | read_weights(model.pretrained, vocabulary.architecture)
    if model.embeddings_from:
        assert isinstance(vocabulary.tokenizer, SubwordTokenizer | WordTokenizer)
        table, spellings = fresh["embedding"]["table"], vocabulary.tokenizer.spellings()
        table = with_hub_vectors(jax.device_get(table), spellings, model.embeddings_from)
        return fresh | {"embedding": {"table": table}}
    return fresh
