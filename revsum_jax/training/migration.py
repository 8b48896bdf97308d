"""Takes up a run of format 1, whose training rows stay and whose dev scores were too high."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from revsum_jax import cluster, storage
from revsum_jax.data.arrays import map_split, split_digest
from revsum_jax.data.corpus import Corpus, prepare_corpus
from revsum_jax.data.sources import Source
from revsum_jax.data.vocabulary import Vocabulary
from revsum_jax.models import Tree
from revsum_jax.runs.checkpoints import load_checkpoint, replace_score, scored_steps
from revsum_jax.runs.folder import Manifest, RunFolder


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
    for step in cluster.from_leader(cluster.is_leader() and scored_steps(folder.checkpoints)):
        params = like
        if cluster.is_leader():
            params = load_checkpoint(folder.checkpoints, step, {"params": like})["params"]
        cluster.from_leader(step)  # A slow load is waited for outside a collective.
        score = merit(cluster.arrays_from_leader(params))
        if cluster.is_leader():
            replace_score(folder.checkpoints, step, score)
