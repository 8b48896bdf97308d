"""Prepares a source once: a vocabulary from its training split, then token arrays for all three."""

import array
import collections
import dataclasses
import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from etils import epath

from revsum_jax.config import DataConfig
from revsum_jax.corpus import mirror
from revsum_jax.corpus.arrays import Split, append_split, encode_split, map_split, split_digest
from revsum_jax.corpus.sources import Source
from revsum_jax.corpus.splits import AUGMENTED, REPEAT, SPLITS
from revsum_jax.errors import UserError
from revsum_jax.reading.fingerprints import Learned, fingerprint
from revsum_jax.reading.records import Review
from revsum_jax.reading.text import count_words
from revsum_jax.system.cache import cache_key, cached_folder, file_digest, is_intact
from revsum_jax.system.progress import progress
from revsum_jax.tokens.vectors import vectors_file
from revsum_jax.tokens.vocabulary import Vocabulary, learn_subwords, learn_words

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
    identity: object  # That of its source.

    def held_out(self, name: str) -> list[Review]:
        """The dev or the test split as text, which scoring needs beside the tokens."""
        with (self.folder / f"{name}.jsonl").open() as lines:
            return [Review(*json.loads(line)) for line in lines]

    def learned(self) -> Learned:
        return Learned.of(np.fromfile(self.folder / "train.fingerprints", np.uint64))

    def repeats(self) -> int:
        """How many reviews were left out as copies of others."""
        return json.loads((self.folder / "repeats.json").read_bytes())

    def statistics(self) -> dict[str, float]:
        """The "reviews" of all splits, and their mean "review_words" and "summary_words"."""
        count = sum(len(split.labels) for split in self.splits.values())
        totals = json.loads((self.folder / "words.json").read_bytes())
        return {"reviews": count} | {name: total / count for name, total in totals.items()}


def prepare_vocabulary(source: Source, data: DataConfig, *, frozen: bool = True) -> Vocabulary:
    """Learns the vocabulary from the training split alone, or finds it in the cache."""
    source = source.vocabulary_from or source
    vectors_path = vectors_file(data.vectors) if data.vectors else None
    common_words = _COMMON_WORDS if frozen else 0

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
    source: Source,
    vocabulary: Vocabulary,
    mirrored_at: epath.Path | None = None,
    amend: Callable[[Path], None] = lambda folder: None,
) -> Corpus:
    """Tokenises the source, or finds it in the cache or the mirror, and memory-maps the result."""
    inputs = [source.identity, vocabulary.digest()]

    def build(folder: Path) -> None:
        if mirrored_at and mirror.holds(mirrored_at, cache_key(inputs)):
            mirror.fetch(mirrored_at, folder)
            if is_intact(folder):
                return
            logger.warning("%s is damaged, and is being made again.", mirrored_at)
            mirror.withdraw(mirrored_at)
            for path in folder.iterdir():
                path.unlink()
        _tokenise(source, vocabulary, folder)
        amend(folder)
        digests = {name: split_digest(map_split(folder / name, vocabulary)) for name in SPLITS}
        (folder / "digests.json").write_text(json.dumps(digests))

    return _mapped(cached_folder("tokens", inputs, build), vocabulary, source.identity)


def fetch_corpus(identity: object, vocabulary: Vocabulary, mirrored_at: epath.Path) -> Corpus:
    """Stages on the local disk what another machine tokenised from the source with `identity`."""

    def stage(folder: Path) -> None:
        if mirrored_at.exists():
            mirror.fetch(mirrored_at, folder)
        if not is_intact(folder):
            raise UserError(f"{mirrored_at} is damaged. Delete it, and it is made again.")

    return _mapped(
        cached_folder("tokens", [identity, vocabulary.digest()], stage), vocabulary, identity
    )


def _mapped(folder: Path, vocabulary: Vocabulary, identity: object) -> Corpus:
    splits = {name: map_split(folder / name, vocabulary) for name in SPLITS}
    return Corpus(
        vocabulary, splits, json.loads((folder / "digests.json").read_bytes()), folder, identity
    )


def _training_reviews(source: Source) -> Iterator[Review]:
    counts: collections.Counter[str] = collections.Counter()
    for split, review in progress(source.read(), "Learning the vocabulary", "reviews"):
        counts[split] += 1
        if split == "train":
            yield review
    if not counts["train"]:
        raise _empty_split(source, "train", counts[REPEAT])


def _tokenise(source: Source, vocabulary: Vocabulary, folder: Path) -> None:
    pending: dict[str, list[Review]] = {name: [] for name in SPLITS}
    words: collections.Counter[str] = collections.Counter()
    fingerprints, repeats = array.array("Q"), 0

    def write(name: str) -> None:
        reviews, pending[name] = pending[name], []
        append_split(folder / name, encode_split(vocabulary, reviews))
        words["review_words"] += sum(count_words(each.review) for each in reviews)
        words["summary_words"] += sum(count_words(each.summary) for each in reviews)
        if name != "train":
            with (folder / f"{name}.jsonl").open("a") as file:
                file.writelines(json.dumps(each) + "\n" for each in reviews)

    for name, review in progress(source.read(), "Tokenising", "reviews"):
        if name == REPEAT:
            repeats += 1
            continue
        if name == "train":
            fingerprints.append(fingerprint(review))
        name = "train" if name == AUGMENTED else name
        if len(pending[name]) == _CHUNK_REVIEWS:
            write(name)
        pending[name].append(review)
    for name in SPLITS:
        if not pending[name]:
            raise _empty_split(source, name, repeats)
        write(name)
    (folder / "words.json").write_text(json.dumps(words))
    (folder / "repeats.json").write_text(json.dumps(repeats))
    (folder / "train.fingerprints").write_bytes(fingerprints.tobytes())


def _empty_split(source: Source, name: str, repeats: int) -> UserError:
    copies = f" {repeats:,} were left out as copies of other reviews." if repeats else ""
    return UserError(f"The {name} split of {source.name} has no usable review.{copies}")
