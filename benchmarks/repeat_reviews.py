"""Writes a file of the Movies & TV size by repeating real reviews, to time preparation on.

python benchmarks/repeat_reviews.py OUT.json.gz REVIEWS...
"""

import gzip
import json
import random
import sys

from revsum_jax.reading.readers import usable_reviews

ROWS = 1_700_000
MEAN_WORDS = 160


def main(out: str, *sources: str) -> None:
    shorter: list[tuple[int, str]] = []
    longer: list[tuple[int, str]] = []
    for source in sources:
        for _, (review, summary, rating, *_) in usable_reviews(source):
            line = json.dumps({"reviewText": review, "summary": summary, "overall": rating})
            words = len(review.split())
            (shorter if words < MEAN_WORDS else longer).append((words, line))

    rng, total_words = random.Random(0), 0
    with gzip.open(out, "xt", compresslevel=1) as file:
        for row in range(ROWS):
            words, line = rng.choice(longer if total_words < row * MEAN_WORDS else shorter)
            total_words += words
            print(line, file=file)
    print(f"{ROWS:,} reviews of {total_words / ROWS:.1f} words")


if __name__ == "__main__":
    main(*sys.argv[1:])
