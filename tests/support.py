"""Builders that several test files share. Every review here is synthetic."""

import gzip
import json
import os
from pathlib import Path

import jax
import numpy as np
from orbax.checkpoint import v1 as ocp

from revsum_jax.batch import FILLER_ROW, Batch, Tokens
from revsum_jax.config import load_config
from revsum_jax.corpus import synthetic
from revsum_jax.tokens.tokenizers import WordTokenizer
from revsum_jax.tokens.vocabulary import Vocabulary
from revsum_jax.training.experiment import run_experiment as train

__all__ = ["train"]

ROOT = Path(__file__).parents[1]
TINY = str(ROOT / "tests" / "tiny.py")


def tiny_config(overrides=None):
    return load_config(TINY, overrides)


def amazon_rows(count, seed=0):
    return [
        {"asin": "B0", "reviewText": review, "overall": float(rating), "summary": summary}
        for review, summary, rating, *_ in synthetic.reviews(count, seed)
    ]


def distinct_rows(count):
    """No text is a repeat or a stock phrase."""
    numbered = enumerate(amazon_rows(count))
    return [x | {"reviewText": f"{x['reviewText']} It was my order {n}."} for n, x in numbered]


def write_rows(path, rows):
    """Rows that are text are written as they are."""
    text = "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows)
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return str(path)


def write_glove(path, words, width=6, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(len(words), width)).round(3)
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True))
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return dict(zip(words, vectors.astype(np.float32), strict=True))


def numbered_vocabulary(size=30, review_limit=12, summary_limit=4):
    """The word "7" has id 7."""
    return Vocabulary(
        WordTokenizer.from_words(map(str, range(1, size))), review_limit, summary_limit
    )


def random_batch(review_lengths, summary_lengths, width=9, filler=0):
    """Ids below 30, with non-zero ids on padding too. `filler` rows are appended."""
    rng = np.random.default_rng(0)
    count = len(review_lengths) + filler

    def tokens(lengths, width):
        ids = rng.integers(1, 30, (count, width), np.int32)
        return Tokens(ids, np.array([*lengths, *[0] * filler], np.int32))

    rows = np.array([*range(100, 100 + len(review_lengths)), *[FILLER_ROW] * filler], np.int32)
    labels = rng.integers(0, 5, count, np.int32)
    return Batch(tokens(review_lengths, width), tokens(summary_lengths, 4), labels, rows)


def stacked(*batches):
    return jax.tree.map(lambda *arrays: np.stack(arrays), *batches)


def saved_steps(run):
    return sorted(int(p.name) for p in (run / "checkpoints").glob("*") if p.name.isdigit())


def saved_trees(run, step):
    """Read with Orbax alone."""
    trees = ocp.load_checkpointables(run / "checkpoints" / str(step))
    return {name: trees[name] for name in ("params", "opt_state")}


def logged(run, split):
    records = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [record for record in records if record["split"] == split]


def user_environment(**extra):
    """A subprocess's environment, with the one CPU device that a user has."""
    return os.environ | {"JAX_NUM_CPU_DEVICES": "1", "PYTHONPATH": str(ROOT)} | extra
