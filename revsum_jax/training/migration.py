"""Takes up a run of format 1, whose training rows stay and whose dev scores were too high."""

import functools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from revsum_jax.corpus.arrays import map_split, split_digest
from revsum_jax.corpus.prepared import Corpus, prepare_corpus
from revsum_jax.corpus.sources import Source
from revsum_jax.layers import Tree
from revsum_jax.parallel import cluster
from revsum_jax.runs.checkpoints import load_checkpoint, replace_score, scored_steps
from revsum_jax.runs.folder import Manifest, RunFolder
from revsum_jax.system import storage
from revsum_jax.tokens.vocabulary import Vocabulary


def corpus_of_format_1(
    source: Source, vocabulary: Vocabulary, folder: RunFolder, stored: Manifest
) -> Corpus:
    """Generated summaries come from the run's own copy, since today's kernels round otherwise."""

    def with_own_summaries(tokenised: Path) -> None:
        if not (stored.config.data.summarizer and folder.corpus.exists()):
            return
        with tempfile.TemporaryDirectory() as name:
            storage.copy(folder.corpus, own := Path(name))
            for split, digest in stored.data_digests.items():
                # With today's reviews and labels, so that other data is still noticed.
                for path in (*tokenised.glob(f"{split}.review.*"), tokenised / f"{split}.labels"):
                    shutil.copy(path, own)
                if split_digest(map_split(own / split, vocabulary)) == digest:
                    for path in (*own.glob(f"{split}.summary.*"), *own.glob(f"{split}.jsonl")):
                        shutil.copy(path, tokenised)

    source = source._replace(identity=[source.identity, stored.data_digests])
    return prepare_corpus(source, vocabulary, folder.corpus, with_own_summaries)


def rescore_checkpoints(folder: RunFolder, like: Tree, merit: Callable[[Tree], float]) -> None:
    """A score on reviews that training repeats would keep every later step from being the best."""

    def load(step: int) -> tuple[int, Tree]:
        return step, load_checkpoint(folder.checkpoints, step, {"params": like})["params"]

    for step in cluster.ask_leader(lambda: scored_steps(folder.checkpoints)):
        score = merit(cluster.load_on_leader(functools.partial(load, step), like)[1])
        cluster.ask_leader(functools.partial(replace_score, folder.checkpoints, step, score))
