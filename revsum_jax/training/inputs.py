"""The reviews and the vocabulary that a config's model learns from."""

import dataclasses
from collections.abc import Collection, Iterator

from revsum_jax.config import Config, DataConfig
from revsum_jax.config.schema import ROLES
from revsum_jax.data.corpus import prepare_vocabulary
from revsum_jax.data.group_sources import open_group_source
from revsum_jax.data.readers import read_rows
from revsum_jax.data.records import Review
from revsum_jax.data.sentences import split_sentences
from revsum_jax.data.sources import Source, open_source
from revsum_jax.data.transfer import with_transfer_text
from revsum_jax.data.vocabulary import Vocabulary, pair_vocabulary, pretrained_vocabulary
from revsum_jax.models import model_class
from revsum_jax.models.encoder import EncoderClassifier
from revsum_jax.models.extractor import Extractor
from revsum_jax.models.regressors import Regressor
from revsum_jax.training.generated import with_generated_summaries
from revsum_jax.training.start import inherited_vocabulary


def source_for(config: Config) -> Source:
    kind = model_class(config.model.name)
    if issubclass(kind, Regressor):
        return open_group_source(config.data)
    source = open_source(config.data)
    if config.data.summarizer:
        source = with_generated_summaries(source, config.data)
    if issubclass(kind, Extractor):
        return _by_sentence(source)
    return with_transfer_text(source, config.teacher, config.data)


def vocabulary_for(source: Source, config: Config) -> Vocabulary:
    # An extractor's scores go by the sentences' places, so it can't skip any.
    by_place = issubclass(model_class(config.model.name), Extractor)
    reads_ends = config.data.long_reviews == "both_ends" and not by_place
    return dataclasses.replace(_vocabulary(source, config), reads_ends=reads_ends)


def columns_read(config: DataConfig, needs: Collection[str]) -> tuple[str, ...]:
    """Those of `data.path` that have names, as in `data.known_columns`."""
    rows = read_rows(config.path, config, needs) if config.path else ()
    columns = next((row.columns_read() for row in rows if not row.problem), {})
    named = ((role, name) for role in ROLES for name in columns.get(role, ()))
    return tuple(f"{role}:{name}" for role, name in named if not name.isdecimal())


def _vocabulary(source: Source, config: Config) -> Vocabulary:
    model, data, kind = config.model, config.data, model_class(config.model.name)
    if config.train.start_from:
        return inherited_vocabulary(config)
    if not model.pretrained:
        return prepare_vocabulary(source, config)
    if issubclass(kind, EncoderClassifier):
        return pair_vocabulary(model.pretrained, data.max_tokens, data.max_summary_words)
    sliding = kind.sliding_window
    return pretrained_vocabulary(
        model.pretrained, data.max_tokens, sliding=sliding, window=model.attention_window
    )


def _by_sentence(source: Source) -> Source:
    def read() -> Iterator[tuple[str, Review]]:
        for split, review in source.read():
            yield split, review._replace(review="\n".join(split_sentences(review.review)))

    return source._replace(identity=[source.identity, "a line for each sentence"], read=read)
