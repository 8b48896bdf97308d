"""The leader prepares the corpus and settles the config. The other hosts take both from it."""

import dataclasses
import logging
from typing import NamedTuple

import jax

from revsum_jax import cluster, storage
from revsum_jax.config import Config
from revsum_jax.config.fields import flatten, with_overrides
from revsum_jax.data import mirror
from revsum_jax.data.corpus import Corpus, check_dev_ratings, fetch_corpus, prepare_corpus
from revsum_jax.data.feeds import choose_pipeline
from revsum_jax.data.sources import Source
from revsum_jax.data.vocabulary import Vocabulary
from revsum_jax.errors import UserError
from revsum_jax.models.compute import resolve_runtime
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import Manifest, RunFolder, write_array, write_json
from revsum_jax.sharding import DataParallel
from revsum_jax.training.inputs import vocabulary_for
from revsum_jax.training.resume import reopen_run
from revsum_jax.training.teacher import teacher_answers, with_answers

logger = logging.getLogger(__name__)


class Prepared(NamedTuple):
    config: Config  # With the precision, back end and pipeline named.
    corpus: Corpus
    data_name: str


def check_same_config(config: Config) -> None:
    """Hosts that differed would train other models, or wait for each other for ever."""
    own, leaders = flatten(config), flatten(_leaders_config(config))
    for name, value in own.items():
        if value != leaders[name] and not name.startswith("cluster."):
            raise UserError(f"{name} is {value} on this host but {leaders[name]} on host 0.")


def prepare_as_leader(
    config: Config, source: Source, folder: RunFolder, parallel: DataParallel
) -> Prepared:
    resuming = bool(committed_steps(folder.checkpoints))
    if resuming:
        config, corpus = reopen_run(config, source, folder)
    else:
        teacher = RunFolder(config.teacher.run or folder.teacher)
        answers = teacher_answers(teacher, source, config) if config.teacher else None
        corpus = prepare_corpus(source, vocabulary_for(source, config), folder.corpus)
        if not source.group_splits:
            check_dev_ratings(corpus, source.name, config.data)
    pipeline = choose_pipeline(config.data.pipeline, corpus.splits["train"])
    config = dataclasses.replace(
        config,
        data=dataclasses.replace(config.data, pipeline=pipeline),
        runtime=resolve_runtime(config, parallel.local_devices[0], len(parallel.devices)),
    )
    _announce(config, source.name, corpus, parallel)
    if not resuming:
        folder.write_manifest(Manifest(config, corpus.digests))
        corpus.vocabulary.save(folder.vocabulary)
        if source.group_splits:
            write_json(folder.groups, source.group_splits())
        if answers is not None:  # With a copy of its own, the run can resume without its teacher.
            write_array(folder.targets, answers)
    # Another machine would round differently, and so generate other summaries.
    if jax.process_count() > 1 or storage.is_remote(folder.path) or config.data.summarizer:
        mirror.publish(corpus.folder, folder.corpus)
    cluster.from_leader([flatten(config), source.name, source.identity, corpus.digests])
    return _prepared(config, corpus, source.name, folder)


def prepare_as_follower(config: Config, folder: RunFolder) -> Prepared:
    settings, data_name, identity, digests = cluster.from_leader(None)
    unshared = UserError(
        f"This host doesn't see in {folder.path} what host 0 wrote there. --workdir must be on "
        "storage that all hosts share, such as gs:// or a network file system."
    )
    if not folder.manifest.exists() or folder.read_manifest().data_digests != digests:
        raise unshared
    corpus = fetch_corpus(identity, Vocabulary.load(folder.vocabulary), folder.corpus)
    if corpus.digests != digests:
        raise unshared
    return _prepared(with_overrides(config, settings), corpus, data_name, folder)


def _prepared(config: Config, corpus: Corpus, data_name: str, folder: RunFolder) -> Prepared:
    corpus = with_answers(corpus, folder.targets) if config.teacher else corpus
    return Prepared(config, corpus, data_name)


def _leaders_config(config: Config) -> Config:
    return with_overrides(config, cluster.from_leader(flatten(config)))


def _announce(config: Config, source_name: str, corpus: Corpus, parallel: DataParallel) -> None:
    sizes = ", ".join(f"{len(split.labels):,} {name}" for name, split in corpus.splits.items())
    vocabulary, runtime, devices = corpus.vocabulary, config.runtime, parallel.devices
    hosts = f" on {jax.process_count()} hosts" if jax.process_count() > 1 else ""
    logger.info(
        f"Reviews ({source_name}): {sizes}. {vocabulary.tokenizer.vocab_size:,} token types; "
        f"limits of {vocabulary.review_limit} and {vocabulary.summary_limit} tokens.\n"
        f"Devices: {len(devices)} x {devices[0].device_kind}{hosts} under {runtime.parallelism}; "
        f"{runtime.lstm} LSTM in {runtime.precision}; {config.data.pipeline} pipeline."
    )
