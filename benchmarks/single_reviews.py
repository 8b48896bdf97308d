"""Times a loop of single reviews from Python, with no compilation cache.

python benchmarks/single_reviews.py RUN REVIEWS
"""

import itertools
import json
import statistics
import sys
import time

import revsum_jax
from revsum_jax.reading.readers import usable_reviews

_CALLS = 1000


def main(run: str, reviews: str) -> None:
    model, times = revsum_jax.load(run), []
    for _, record in itertools.islice(usable_reviews(reviews), _CALLS):
        start = time.perf_counter()
        model.predict([record.review], [record.summary])
        times.append(round(1000 * (time.perf_counter() - start), 1))
    first, *later = times
    report = {"first_ms": first, "median_ms": statistics.median(later), "slowest_ms": max(later)}
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
