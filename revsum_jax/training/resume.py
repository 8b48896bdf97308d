"""Makes sure that a resumed run is still the same experiment."""

import dataclasses

from revsum_jax.config import ClusterConfig, Config
from revsum_jax.config.fields import flatten, with_overrides
from revsum_jax.config.schema import FILE_OPTIONS
from revsum_jax.data.corpus import Corpus, prepare_corpus, prepare_vocabulary
from revsum_jax.data.sources import Source
from revsum_jax.data.vocabulary import Vocabulary
from revsum_jax.errors import UserError
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import FORMAT_1_SETTINGS, RunFolder
from revsum_jax.training.migration import corpus_of_format_1

_FREE_TO_CHANGE = {
    *("train.epochs", "train.max_steps", "train.microbatches"),
    *("train.eval_every", "train.checkpoint_every", "train.log_every"),
    *("runtime.platform", "runtime.devices", "runtime.parallelism", "runtime.lstm"),
    *(f"cluster.{field.name}" for field in dataclasses.fields(ClusterConfig)),
    "data.pipeline",
    # Where the data is. Its content is compared instead.
    *("data.dataset", "data.snap_url", "data.vectors", "data.summarizer"),
    *("data.path", "data.dev_path", "data.test_path", "data.business_path"),
    "teacher.unlabelled_path",
    *(f"data.{option}" for option in FILE_OPTIONS),
}


def with_inherited_reading(config: Config, folder: RunFolder) -> Config:
    """A run goes on reading as it did. A new one knows the columns of the one it starts from."""
    if committed_steps(folder.checkpoints):
        stored = flatten(folder.read_manifest().config)
        kept = [
            "data.known_columns",
            *(FORMAT_1_SETTINGS if stored["data.reader_version"] == 1 else ()),
        ]
        return with_overrides(config, {name: stored[name] for name in kept})
    if config.train.start_from:
        columns = RunFolder(config.train.start_from).read_manifest().columns
        return with_overrides(config, {"data.known_columns": columns})
    return config


def reopen_run(config: Config, source: Source, folder: RunFolder) -> tuple[Config, Corpus]:
    """The config in the run's own precision, and the corpus in the run's own vocabulary."""

    def refusal(reason: str) -> UserError:
        return UserError(
            f"Can't resume {folder.path}: {reason}. Undo that, or start a new run with --workdir."
        )

    stored = folder.read_manifest()
    if config.runtime.precision == "auto":
        config = with_overrides(config, {"runtime.precision": stored.config.runtime.precision})
    before, now = flatten(stored.config), flatten(config)
    changed = [name for name in now if name not in _FREE_TO_CHANGE and before[name] != now[name]]
    if bool(before["data.summarizer"]) != bool(now["data.summarizer"]):
        changed.append("data.summarizer")
    if changed:
        raise refusal("; ".join(f"{n} was {before[n]} and is now {now[n]}" for n in changed))

    vocabulary = Vocabulary.load(folder.vocabulary)
    old, new = stored.config.data.vectors, config.data.vectors
    if old != new:
        plain = dataclasses.replace(vocabulary, reads_ends=False)
        if not (old and new and prepare_vocabulary(source, config).digest() == plain.digest()):
            raise refusal(f"data.vectors was {old} and is now {new}, which gives other vectors")

    if config.data.reader_version == 1:
        corpus = corpus_of_format_1(source, vocabulary, folder, stored)
    else:
        corpus = prepare_corpus(source, vocabulary, folder.corpus)
    for split, digest in corpus.digests.items():
        if digest != stored.data_digests[split]:
            own_file = split != "train" and config.data.dev_path
            field = f"data.{split}_path" if own_file else "data.path"
            field += " with data.summarizer" if config.data.summarizer else ""
            if split == "train" and any(x["teacher.unlabelled_path"] for x in (before, now)):
                field += " with teacher.unlabelled_path"
            raise refusal(f"{field} gives other {split} reviews than the run had")
    return config, corpus
