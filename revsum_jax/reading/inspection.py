"""What a review file holds, as the reader sees it."""

import array
import os
from typing import Any

import numpy as np

from revsum_jax.batch import STARS
from revsum_jax.config import DataConfig
from revsum_jax.reading.fingerprints import Repeats
from revsum_jax.reading.readers import USUAL, read_rows
from revsum_jax.reading.records import Skipped
from revsum_jax.reading.text import split_words


def describe_file(path: str | os.PathLike[str], options: DataConfig = USUAL) -> dict[str, Any]:
    """The JSON object of `revsum inspect`. It describes any file that has a usable row."""
    skipped, repeats = Skipped(), Repeats()
    columns: dict[str, list[str]] = {}
    ratings = dict.fromkeys(range(1, STARS + 1), 0)
    review_words, summary_words = array.array("I"), array.array("I")
    for row in read_rows(path, options, ["summary", "rating"]):
        for review in skipped.sift([row]):
            columns = columns or row.columns_read()
            repeats.is_new(review)
            ratings[review.rating] += 1
            review_words.append(len(split_words(review.review)))
            summary_words.append(len(split_words(review.summary)))
    if not skipped.kept:
        skipped.check(path)
    return {
        "rows": skipped.kept,
        "repeats": repeats.count,
        "columns": columns,
        "skipped": dict(skipped.counts),
        "skipped_lines": skipped.first_lines,
        "without_summary": summary_words.count(0),
        "ratings": {str(stars): count for stars, count in ratings.items()},
        "review_words": _length_statistics(np.asarray(review_words)),
        "summary_words": _length_statistics(np.asarray(summary_words)),
    }


def _length_statistics(lengths: np.ndarray) -> dict[str, float]:
    median, p95, longest = np.percentile(lengths, [50, 95, 100], method="nearest").tolist()
    return {"mean": round(float(lengths.mean()), 1), "median": median, "p95": p95, "max": longest}
