"""Times `revsum` from a cold process, and finds its peak memory on files of growing size.

python benchmarks/predict.py RUN REVIEWS [ROWS ...]
"""

import csv
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from revsum_jax.reading.readers import usable_reviews


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds, and peak gigabytes as Linux counts them."""
    start, command = time.perf_counter(), [sys.executable, "-m", "revsum_jax", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return round(time.perf_counter() - start, 2), round(usage.ru_maxrss * 1024 / 1e9, 2)


def median_seconds(*arguments: object) -> float:
    measure(*arguments)  # Fills the compilation cache.
    return statistics.median(measure(*arguments)[0] for _ in range(5))


def main(run: str, reviews: str, *sizes: str) -> None:
    one = ("--review", "Broke in a week.", "--summary", "Flimsy")
    with tempfile.TemporaryDirectory() as scratch:
        export, table = Path(scratch, "export"), Path(scratch, "reviews.csv")
        measure("export", run, export)
        report = {
            "help_s": median_seconds("--help"),
            "one_review_from_run_s": median_seconds("predict", run, *one),
            "one_review_from_export_s": median_seconds("predict", export, *one),
        }
        print(json.dumps(report), flush=True)
        texts = [review[:2] for _, review in usable_reviews(reviews)]
        for rows in map(int, sizes):
            with table.open("w", encoding="utf-8", newline="") as file:
                body = itertools.islice(itertools.cycle(texts), rows)
                csv.writer(file).writerows(itertools.chain([("review", "summary")], body))
            seconds, peak = measure("predict", export, table, "--keep", "review", "--format", "csv")
            print(json.dumps({"rows": rows, "seconds": seconds, "peak_gb": peak}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
