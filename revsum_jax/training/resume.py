"""Makes sure that a resumed run is still the same experiment."""

import dataclasses

from revsum_jax.config import Config
from revsum_jax.config.fields import Mark, flatten, with_overrides
from revsum_jax.corpus.prepared import Corpus, prepare_corpus
from revsum_jax.corpus.sources import Source
from revsum_jax.errors import UserError
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import FORMAT_1_SETTINGS, RunFolder
from revsum_jax.runs.hub import open_run
from revsum_jax.tasks.registry import task_for
from revsum_jax.tokens.vocabulary import Vocabulary
from revsum_jax.training.migration import corpus_of_format_1


def with_inherited_reading(config: Config, folder: RunFolder) -> Config:
    """A run goes on reading as it did. A new one knows the columns of the one it starts from."""
    if committed_steps(folder.checkpoints):
        stored = flatten(folder.read_manifest().config)
        kept = [
            "data.known_columns",
            *(FORMAT_1_SETTINGS if stored["data.reader_version"] == 1 else ()),
        ]
        return with_overrides(config, {name: stored[name] for name in kept})
    return with_ancestors_columns(config)


def with_ancestors_columns(config: Config) -> Config:
    if not config.train.start_from:
        return config
    columns = open_run(config.train.start_from).read_manifest().columns
    return with_overrides(config, {"data.known_columns": columns})


def reopen_run(config: Config, source: Source, folder: RunFolder) -> tuple[Config, Corpus]:
    """The config in the run's own precision, and the corpus in the run's own vocabulary."""

    def refusal(reason: str) -> UserError:
        return UserError(
            f"Can't resume {folder.path}: {reason}. Undo that, or start a new run with --workdir."
        )

    stored = folder.read_manifest()
    if config.runtime.precision == "auto":
        config = with_overrides(config, {"runtime.precision": stored.config.runtime.precision})
    before, now, free = flatten(stored.config), flatten(config), flatten(config, Mark.FREE)
    changed = [name for name in now if name not in free and before[name] != now[name]]
    if bool(before["data.summarizer"]) != bool(now["data.summarizer"]):
        changed.append("data.summarizer")
    if changed:
        raise refusal("; ".join(f"{n} was {before[n]} and is now {now[n]}" for n in changed))

    vocabulary = Vocabulary.load(folder.vocabulary)
    old, new = stored.config.data.vectors, config.data.vectors
    if old != new:
        plain = dataclasses.replace(vocabulary, reads_ends=False)
        if not (old and new and task_for(config).new_vocabulary(source).digest() == plain.digest()):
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
