"""Prepares a source once: a vocabulary from its training split, then token arrays for all three."""

import collections
import dataclasses
import json
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from etils import epath

from revsum_jax.cache import cache_key, cached_folder, file_digest
from revsum_jax.config import Config, DataConfig
from revsum_jax.data import mirror
from revsum_jax.data.arrays import Split, append_split, encode_split, map_split, split_digest
from revsum_jax.data.records import Review
from revsum_jax.data.sources import Source
from revsum_jax.data.splits import SPLITS
from revsum_jax.data.text import count_words
from revsum_jax.data.vectors import vectors_file
from revsum_jax.data.vocabulary import Vocabulary, learn_subwords, learn_words
from revsum_jax.errors import UserError
from revsum_jax.progress import progress

logger = logging.getLogger(__name__)

_CHUNK_REVIEWS = 4096
# A frozen vector is as good for a word that training never saw. GloVe lists the commonest first.
_COMMON_WORDS = 100_000


@dataclasses.dataclass(frozen=True)
class Corpus:
    vocabulary: Vocabulary
    splits: dict[str, Split]
    digests: dict[str, str]  # Of each split's token arrays.
    folder: Path  # In the cache.

    def held_out(self, name: str) -> list[Review]:
        """The dev or the test split as text, which scoring needs beside the tokens."""
        with (self.folder / f"{name}.jsonl").open() as lines:
            return [Review(*json.loads(line)) for line in lines]

    def statistics(self) -> dict[str, float]:
        """The "reviews" of all splits, and their mean "review_words" and "summary_words"."""
        count = sum(len(split.labels) for split in self.splits.values())
        totals = json.loads((self.folder / "words.json").read_bytes())
        return {"reviews": count} | {name: total / count for name, total in totals.items()}


def prepare_vocabulary(source: Source, config: Config) -> Vocabulary:
    """Learns the vocabulary from the training split alone, or finds it in the cache."""
    data, source = config.data, source.vocabulary_from or source
    vectors_path = vectors_file(data.vectors) if data.vectors else None
    common_words = _COMMON_WORDS if config.model.freeze_vectors else 0

    def build(folder: Path) -> None:
        reviews = _training_reviews(source)
        if vectors_path:
            learn_words(reviews, data, vectors_path, common_words).save(folder)
        else:
            learn_subwords(reviews, data).save(folder)

    settings: list[object] = [data.vocab_size, data.lowercase]
    if vectors_path:
        settings = [file_digest(vectors_path), common_words]
    inputs = [source.identity, settings, data.max_review_words, data.max_summary_words]
    vocabulary = Vocabulary.load(cached_folder("vocabulary", inputs, build))
    if vocabulary.coverage:
        logger.info(
            "The vectors cover %.1f%% of the training tokens and %.1f%% of the distinct words; "
            "the others are dropped.",
            100 * vocabulary.coverage["tokens"],
            100 * vocabulary.coverage["words"],
        )
    return vocabulary


def prepare_corpus(
    source: Source, vocabulary: Vocabulary, mirrored_at: epath.Path | None = None
) -> Corpus:
    """Tokenises the source, or finds it in the cache or the mirror, and memory-maps the result."""
    inputs = [source.identity, vocabulary.digest()]
    if mirrored_at and mirror.holds(mirrored_at, cache_key(inputs)):
        return fetch_corpus(source.identity, vocabulary, mirrored_at)
    folder = cached_folder("tokens", inputs, lambda folder: _tokenise(source, vocabulary, folder))
    return _mapped(folder, vocabulary)


def check_dev_ratings(corpus: Corpus, name: str, config: DataConfig) -> None:
    """A dev split of one rating can't choose a checkpoint."""
    dev, train = (np.unique(corpus.splits[split].labels) for split in ("dev", "train"))
    if not len(dev) == 1 < len(train[train >= 0]):
        return
    if config.split == "paper" and not config.dev_path:
        raise UserError(
            f"Every dev review has the same rating, so {name} seems to be sorted. Pass "
            "--config.data.split=random."
        )
    logger.warning("Every dev review has the same rating. Add reviews, or give data.dev_path.")


def fetch_corpus(identity: object, vocabulary: Vocabulary, mirrored_at: epath.Path) -> Corpus:
    """Stages on the local disk what another machine tokenised from the source with `identity`."""

    def stage(folder: Path) -> None:
        try:
            mirror.fetch(mirrored_at, folder)
            if _digests(folder, vocabulary) != json.loads((folder / "digests.json").read_bytes()):
                raise ValueError("its files have changed since they were saved")
        except (FileNotFoundError, ValueError) as error:
            raise UserError(f"{mirrored_at} is damaged ({error}). Delete it.") from error

    return _mapped(cached_folder("tokens", [identity, vocabulary.digest()], stage), vocabulary)


def _mapped(folder: Path, vocabulary: Vocabulary) -> Corpus:
    try:
        splits = {name: map_split(folder / name, vocabulary) for name in SPLITS}
        digests = json.loads((folder / "digests.json").read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"The cached corpus {folder} is damaged ({error}). Delete it.") from error
    return Corpus(vocabulary, splits, digests, folder)


def _training_reviews(source: Source) -> Iterator[Review]:
    found = False
    for split, review in progress(source.read(), "Learning the vocabulary", "reviews"):
        if split == "train":
            found = True
            yield review
    if not found:
        raise _empty_split(source, "train")


def _tokenise(source: Source, vocabulary: Vocabulary, folder: Path) -> None:
    pending: dict[str, list[Review]] = {name: [] for name in SPLITS}
    words: collections.Counter[str] = collections.Counter()

    def write(name: str) -> None:
        reviews, pending[name] = pending[name], []
        append_split(folder / name, encode_split(vocabulary, reviews))
        words["review_words"] += sum(count_words(each.review) for each in reviews)
        words["summary_words"] += sum(count_words(each.summary) for each in reviews)
        if name != "train":
            with (folder / f"{name}.jsonl").open("a") as file:
                file.writelines(json.dumps(each) + "\n" for each in reviews)

    for name, review in progress(source.read(), "Tokenising", "reviews"):
        if len(pending[name]) == _CHUNK_REVIEWS:
            write(name)
        pending[name].append(review)
    for name in SPLITS:
        if not pending[name]:
            raise _empty_split(source, name)
        write(name)
    (folder / "words.json").write_text(json.dumps(words))
    (folder / "digests.json").write_text(json.dumps(_digests(folder, vocabulary)))


def _digests(folder: Path, vocabulary: Vocabulary) -> dict[str, str]:
    return {name: split_digest(map_split(folder / name, vocabulary)) for name in SPLITS}


def _empty_split(source: Source, name: str) -> UserError:
    return UserError(f"The {name} split of {source.name} has no usable review.")
