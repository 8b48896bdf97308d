"""The second stage: the leader prepares the corpus and settles the config, for every host."""

import dataclasses
import logging
from typing import NamedTuple

import jax
import numpy as np

from revsum_jax.config import Config
from revsum_jax.config.fields import flatten, with_overrides
from revsum_jax.corpus import mirror
from revsum_jax.corpus.feeds import choose_pipeline
from revsum_jax.corpus.plan import steps_per_epoch
from revsum_jax.corpus.prepared import Corpus, fetch_corpus, prepare_corpus
from revsum_jax.corpus.sources import Source
from revsum_jax.errors import UserError
from revsum_jax.kernels.findings import Candidate
from revsum_jax.parallel import cluster
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.pretrained.files import revision_of
from revsum_jax.reading.fingerprints import Learned
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import Manifest, RunFolder, write_array, write_json
from revsum_jax.system import storage
from revsum_jax.tasks.registry import lstm_units, runtime_for, task_for
from revsum_jax.tokens.vocabulary import Vocabulary
from revsum_jax.training.held_out import (
    HeldOut,
    ancestors,
    check_unfingerprinted,
    own_fingerprints,
    unseen,
)
from revsum_jax.training.inputs import columns_read, vocabulary_for
from revsum_jax.training.optimizer import fitting_warmup
from revsum_jax.training.pace import steps_between_scores
from revsum_jax.training.resume import reopen_run
from revsum_jax.training.teacher import teachers_answers, with_answers
from revsum_jax.training.teacher_runs import teachers_of

logger = logging.getLogger(__name__)


class Prepared(NamedTuple):
    manifest: Manifest  # Its config has the precision, back end and pipeline named.
    corpus: Corpus
    held_out: dict[str, HeldOut]  # Dev and test, without what has been learned from.
    data_name: str
    source: Source | None = None  # Only the leader has it.


def prepare_as_leader(
    config: Config, source: Source, folder: RunFolder, parallel: DataParallel
) -> Prepared:
    stored = folder.read_manifest() if committed_steps(folder.checkpoints) else None
    has_folds = (stored.config if stored else config).data.split == "folds"
    if stored:
        config, corpus = reopen_run(config, source, folder)
        learned, answers = _learned_so_far(config, source, corpus, folder), None
        inherited = folder.read_learned(folder.inherited) if has_folds else None
    else:
        corpus, inherited, answers = _start_afresh(config, source, folder)
        learned = inherited | own_fingerprints(corpus, source, config.data)
    config = _settled(config, stored, corpus, parallel)
    warmup = stored.warmup_steps if stored else None
    if warmup is None:
        epoch_steps = steps_per_epoch(corpus.splits["train"], config.train.batch_size)
        warmup = fitting_warmup(config, epoch_steps)
    columns = stored.columns if stored else columns_read(config.data, task_for(config).columns)
    revisions = stored.revisions if stored else _revisions(config, folder)
    manifest = Manifest(config, corpus.digests, columns, warmup, revisions)
    prepared = _prepared(manifest, corpus, source.name, learned, inherited if has_folds else None)
    prepared = prepared._replace(source=source)
    _announce(prepared, parallel)

    if not stored:
        folder.write_manifest(manifest)
        corpus.vocabulary.save(folder.vocabulary)
        if source.group_splits:
            write_json(folder.groups, source.group_splits())
        if has_folds and inherited:
            folder.write_learned(inherited, folder.inherited)
        if answers is not None:  # With a copy of its own, the run can resume without its teacher.
            write_array(folder.targets, answers)
    if not (stored and folder.fingerprints.exists()):
        folder.write_learned(learned)
    if stored and stored.warmup_steps is None:  # It is of format 1.
        folder.write_manifest(dataclasses.replace(stored, warmup_steps=warmup))
    # Another machine would round differently, and so generate other summaries.
    if jax.process_count() > 1 or storage.is_remote(folder.path) or config.data.summarizer:
        mirror.publish(corpus.folder, folder.corpus)
    cluster.from_leader([flatten(config), source.name, corpus.identity, corpus.digests])
    return _with_teacher(prepared, folder)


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
    manifest = dataclasses.replace(folder.read_manifest(), config=with_overrides(config, settings))
    return _with_teacher(_prepared(manifest, corpus, data_name, folder.read_learned()), folder)


def _settled(
    config: Config, stored: Manifest | None, corpus: Corpus, parallel: DataParallel
) -> Config:
    """With all that was left open named. A run keeps its steps between scores."""
    train, dev, batch_size = corpus.splits["train"], corpus.splits["dev"], config.train.batch_size
    spacing = steps_between_scores(steps_per_epoch(train, batch_size), len(dev.labels) / batch_size)
    wishes = config.train.eval_every, stored.config.train.eval_every if stored else None, spacing
    settings = {
        "data.pipeline": choose_pipeline(config.data.pipeline, train, parallel.chip.memory),
        "train.eval_every": next(wish for wish in wishes if wish is not None),
    }
    runtime = runtime_for(config, corpus.vocabulary, parallel.chip, len(parallel.devices))
    return with_overrides(dataclasses.replace(config, runtime=runtime), settings)


def _start_afresh(
    config: Config, source: Source, folder: RunFolder
) -> tuple[Corpus, Learned, np.ndarray | None]:
    """The corpus, all that its ancestors have learned from, and any teacher's answers."""
    inherited = Learned.of(())
    for ancestor in ancestors(config, folder):
        check_unfingerprinted(ancestor, source, config.data)
        inherited |= ancestor.read_learned()
    corpus = prepare_corpus(source, vocabulary_for(source, config), folder.corpus)
    task_for(config).check_corpus(corpus, source.name)
    if not config.teacher:
        return corpus, inherited, None
    teachers = teachers_of(config, folder)
    return corpus, inherited, teachers_answers(teachers, source, config.model, corpus)


def _revisions(config: Config, folder: RunFolder) -> dict[str, str]:
    model, helpers = config.model, ancestors(config, folder)
    own = () if config.train.start_from else (model.pretrained, model.embeddings_from)
    inherited = (item for run in helpers for item in run.read_manifest().revisions.items())
    return dict(inherited) | {name: revision_of(name) for name in own if name}


def _learned_so_far(config: Config, source: Source, corpus: Corpus, folder: RunFolder) -> Learned:
    if folder.fingerprints.exists():
        return folder.read_learned()
    # Its ancestors may have changed or gone since it started.
    unknown = Learned.of((), complete=not ancestors(config, folder))
    return unknown | own_fingerprints(corpus, source, config.data)


def _prepared(
    manifest: Manifest,
    corpus: Corpus,
    data_name: str,
    learned: Learned,
    before_folds: Learned | None = None,
) -> Prepared:
    """Cross-validation starts afresh, so it has learned only what the ancestors had."""
    data, seen = manifest.config.data, {"dev": learned, "test": before_folds or learned}
    held_out = {name: unseen(corpus, name, seen[name], data) for name in seen}
    return Prepared(manifest, corpus, held_out, data_name)


def _with_teacher(prepared: Prepared, folder: RunFolder) -> Prepared:
    if not prepared.manifest.config.teacher:
        return prepared
    return prepared._replace(corpus=with_answers(prepared.corpus, folder.targets))


def _announce(prepared: Prepared, parallel: DataParallel) -> None:
    (manifest, corpus, held_out, source_name, _), config = prepared, prepared.manifest.config
    splits = corpus.splits | {name: each.split for name, each in held_out.items()}
    sizes = ", ".join(f"{len(split.labels):,} {name}" for name, split in splits.items())
    sizes += " by cross-validation" * (config.data.split == "folds")
    if repeats := corpus.repeats():
        logger.info("Left out %s repeats of other reviews.", f"{repeats:,}")
    for name, each in held_out.items():
        if seen := each.note["already_seen"]:
            logger.info("Left out %s %s reviews that have been learned from.", f"{seen:,}", name)
    if manifest.warmup_steps != config.optimizer.warmup_steps:
        logger.info("The warm-up takes %d steps, to fit so short a run.", manifest.warmup_steps)
    vocabulary, runtime, devices = corpus.vocabulary, config.runtime, parallel.devices
    hosts = f" on {jax.process_count()} hosts" if jax.process_count() > 1 else ""
    lstm = f"{Candidate.of(runtime)} in " if lstm_units(config.model) else ""
    logger.info(
        f"Reviews ({source_name}): {sizes}. {vocabulary.tokenizer.vocab_size:,} token types; "
        f"limits of {vocabulary.review_limit} and {vocabulary.summary_limit} tokens.\n"
        f"Devices: {len(devices)} x {devices[0].device_kind}{hosts} under {runtime.parallelism}; "
        f"{lstm}{runtime.precision}; {config.data.pipeline} pipeline."
    )
