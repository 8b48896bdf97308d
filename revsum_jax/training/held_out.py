"""Keeps out of dev and test every review that a run, or one that it builds on, has learned from."""

from pathlib import Path
from typing import NamedTuple

from revsum_jax.config import Config, DataConfig
from revsum_jax.corpus.arrays import Split, encode_split
from revsum_jax.corpus.prepared import Corpus, prepare_corpus
from revsum_jax.corpus.sources import Source
from revsum_jax.errors import UserError
from revsum_jax.reading import format_1
from revsum_jax.reading.fingerprints import Learned, fingerprint
from revsum_jax.reading.records import Review
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.hub import open_run
from revsum_jax.tokens.vocabulary import Vocabulary
from revsum_jax.training.teacher_runs import teachers_of


class HeldOut(NamedTuple):
    reviews: list[Review]
    split: Split
    note: dict[str, int]  # To go with its scores.


def unseen(corpus: Corpus, name: str, learned: Learned, config: DataConfig) -> HeldOut:
    """What is left of the dev or the test split."""
    every = corpus.held_out(name)
    if config.reader_version == 1:
        every = list(format_1.as_read_today(every))
    reviews = [review for review in every if fingerprint(review) not in learned]
    if not reviews:
        raise UserError(
            f"All {len(every):,} {name} reviews have been learned from, by this run or one that it "
            "builds on, so no honest score is possible. Add new reviews, or split as that run did."
        )
    if name == "test" and config.split == "folds" and len(reviews) < 2:
        raise UserError("Only one review is new to the model, too few to score it. Add more.")
    note = learned.note(len(every) - len(reviews))
    return HeldOut(reviews, encode_split(corpus.vocabulary, reviews), note)


def ancestors(config: Config, folder: RunFolder) -> list[RunFolder]:
    runs = (config.train.start_from, config.data.summarizer, *teachers_of(config, folder))
    return [open_run(run) for run in runs if run]


def own_fingerprints(corpus: Corpus, source: Source, config: DataConfig) -> Learned:
    """Of the training reviews, and of the groups that train or calibrate a decision function."""
    learned = corpus.learned()
    if source.group_splits:
        learned |= Learned.of_groups(source.group_splits())
    if config.reader_version == 1:
        training = (review for split, review in source.read() if split == "train")
        learned |= Learned.of(map(fingerprint, format_1.as_read_today(training)))
    return learned


def check_unfingerprinted(helper: RunFolder, source: Source, config: DataConfig) -> None:
    """A run of format 1 can't say what it learned, so another split of its file is refused."""
    if helper.fingerprints.exists():
        return
    theirs = helper.read_manifest()
    if _origin(theirs.config.data) != _origin(config):
        return
    ours = prepare_corpus(source, Vocabulary.load(helper.vocabulary)).digests
    if any(ours[name] != theirs.data_digests[name] for name in ("dev", "test")):
        raise UserError(
            f"{helper.path} learned from another training split of {source.name}, and has no "
            "record of which reviews. Run its `revsum train` command again, which adds one."
        )


def _origin(config: DataConfig) -> str | None:
    return Path(config.path).name if config.path else config.dataset
