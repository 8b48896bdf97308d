"""Runs `revsum train FILE --fast` on each file with an empty cache, and records its table.

python benchmarks/fast.py WORKDIR FILE ... >> results/fast.jsonl
"""

import json
import os
import sys
from pathlib import Path

from own_files import revsum

KEPT = ("accuracy", "mae", "loss", "reviews_per_s")


def main(workdir: str, *files: str) -> None:
    for file in files:
        folder = Path(workdir, Path(file).name.partition(".")[0])
        os.environ["REVSUM_CACHE"] = str(folder / "cache")
        seconds, peak = revsum("train", file, "--fast", "--workdir", folder / "run")
        results = json.loads((folder / "run" / "results.json").read_text())
        student = results["test"] | {"reviews_per_s": results["reviews_per_s"]}
        scores = {
            name: {key: round(own[key], 6) for key in KEPT if key in own}
            for name, own in ({"student": student} | results["baselines"]).items()
        }
        sizes = {"tested": student["count"], "seconds": seconds, "peak_gb": peak}
        print(json.dumps({"file": folder.name, **sizes, **scores}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
