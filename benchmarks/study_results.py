"""Keeps a sweep's scores and test answers in one small file, and rebuilds its report from that.

python benchmarks/study_results.py pack SWEEP results/marc_small.jsonl
python benchmarks/study_results.py unpack results/marc_small.jsonl dataset_en_test.json SWEEP

The file holds no review, label or product id; `unpack` reads those from the test file. `pack`
adds to it, so a sweep can be gathered from several machines.
"""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from revsum_jax.reading.readers import usable_reviews
from revsum_jax.runs.folder import RunFolder
from revsum_jax.tasks.task import facts_of

Record = dict[str, Any]


def pack(sweep: str, file: str) -> None:
    runs = {run["run"]: run for run in _read(Path(file))} if Path(file).exists() else {}
    for manifest in Path(sweep).glob("*/run.json"):
        folder = RunFolder(manifest.parent)
        if not folder.results.exists():
            continue
        answers = _read(Path(folder.predictions))
        runs[folder.path.name] = {
            "run": folder.path.name,
            "precision": folder.read_manifest().config.runtime.precision,
            "results": json.loads(folder.results.read_bytes()),
            "dev_log": [line for line in _read(Path(folder.metrics)) if line["split"] == "dev"],
            "ratings": "".join(str(answer.get("rating", "")) for answer in answers),
            "rouge_l": [round(answer["rouge_l"], 3) for answer in answers if "rouge_l" in answer],
        }
    _write(Path(file), (runs[name] for name in sorted(runs)))


def unpack(file: str, test_file: str, sweep: str) -> None:
    """Writes what `revsum report` reads. A run folder that exists is left as it is."""
    facts = [facts_of(review) for _, review in usable_reviews(test_file)]
    for run in _read(Path(file)):
        folder = RunFolder(Path(sweep, run["run"]))
        if folder.path.exists():
            continue
        answers = [{"rating": int(digit)} for digit in run["ratings"]]
        answers += [{"rouge_l": score} for score in run["rouge_l"]]
        lines = [answer | known for answer, known in zip(answers, facts, strict=True)]
        _write(Path(folder.predictions), lines)
        _write(Path(folder.metrics), run["dev_log"])
        _write(Path(folder.results), [run["results"]])


def _read(path: Path) -> list[Record]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _write(path: Path, records: Iterable[Record]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"pack": pack, "unpack": unpack}
    commands[sys.argv[1]](*sys.argv[2:])
