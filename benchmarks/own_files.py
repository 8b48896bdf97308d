"""Times and scores `revsum train FILE` and `revsum audit FILE`, beside the hub model's own answers.

python benchmarks/own_files.py WORKDIR FILE ... > results/own_files.jsonl

FILE@600 stands for 600 of the reviews in FILE's test split, or in all of a file named test.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from sklearn.linear_model import LogisticRegression

from revsum_jax.config import DataConfig
from revsum_jax.corpus.arrays import encode_split
from revsum_jax.corpus.sources import open_source
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.reading.records import Review
from revsum_jax.scoring.calibration import CalibrationError
from revsum_jax.tasks.registry import frozen_parts
from revsum_jax.training.audit import disagreement
from revsum_jax.training.encodings import with_encodings

MOVED_SHARE = 0.03


def revsum(*arguments: object) -> tuple[float, float]:
    """The command's seconds, and its peak memory in GB."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "revsum_jax", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return round(time.perf_counter() - start, 1), round(usage.ru_maxrss / 1e6, 2)


def by_split(path: str) -> list[tuple[str, Review]]:
    return [pair for pair in open_source(DataConfig(path=path)).read() if pair[0] != "repeat"]


def write(path: Path, reviews: Sequence[Review]) -> str:
    rows = ({"review": x.review, "summary": x.summary, "rating": x.rating} for x in reviews)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def hub_answers(reviews: Sequence[Review]) -> np.ndarray:
    """Log-probabilities, from the encodings that training has cached."""
    run = LoadedRun("hub:stars")
    splits = [encode_split(run.vocabulary, reviews)]
    [split] = with_encodings(run, frozen_parts(run.model.config), run.vocabulary, splits)
    return scipy.special.log_softmax(np.array(split.encoding)[:, :5], axis=1)


def logistic_head(
    pairs: list[tuple[str, Review]], answers: np.ndarray, tested: list[dict[str, Any]]
) -> np.ndarray:
    """Its ratings for the test rows. It learns from the rows that the run's adapter did."""
    truth, places = (
        np.array([x.rating for _, x in pairs]),
        {x.row: n for n, (_, x) in enumerate(pairs)},
    )
    rows, folds = np.array([[places[x["row"]], x.get("fold", 0)] for x in tested]).T
    ratings = np.zeros(len(rows), int)
    for fold in set(folds):
        others = rows[folds != fold] if fold else np.array([name == "train" for name, _ in pairs])
        head = LogisticRegression(max_iter=1000).fit(answers[others], truth[others])
        ratings[folds == fold] = head.predict(answers[rows[folds == fold]])
    return ratings


def audit(folder: Path, reviews: list[Review], answers: np.ndarray) -> dict[str, int]:
    """How many of the moved ratings are among as many of the top rows."""
    rng, count = random.Random(0), round(MOVED_SHARE * len(reviews))
    moved = rng.sample(range(len(reviews)), count)
    for place in moved:
        far = [stars for stars in range(1, 6) if abs(stars - reviews[place].rating) >= 2]
        reviews[place] = reviews[place]._replace(rating=rng.choice(far))
    output = folder / "audit.jsonl"
    revsum("audit", write(folder / "moved.jsonl", reviews), "--output", output, "--overwrite")
    ours = [line["row"] - 1 for line in read(output)]
    hub = np.argsort(-disagreement(np.exp(answers), np.array([x.rating for x in reviews])))
    found = {"audit": ours[:count], "hub": hub[:count].tolist()}
    return {"moved": count} | {name: len({*top} & {*moved}) for name, top in found.items()}


def measure(workdir: Path, name: str) -> dict[str, Any]:
    path, _, cut = name.partition("@")
    folder = workdir / (Path(path).name.partition(".")[0] + f"@{cut}" * bool(cut))
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["REVSUM_CACHE"] = str(folder / "cache")
    if cut:
        pool = [x for split, x in by_split(path) if split == "test" or "test" in Path(path).name]
        path = write(folder / "cut.jsonl", random.Random(0).sample(pool, int(cut)))
    seconds, peak = revsum("train", path, "--workdir", folder / "run")
    results = json.loads((folder / "run" / "results.json").read_text())
    pairs, tested = by_split(path), read(folder / "run" / "test_predictions.jsonl")
    answers = hub_answers([review for _, review in pairs])
    truth = np.array([line["true_rating"] for line in tested])
    errors = abs(logistic_head(pairs, answers, tested) - truth)
    gains = np.array([line["rating"] for line in tested] == truth, int) - (errors == 0)
    scores = {
        "ours": results["test"],
        **results["baselines"],
        "commonest": results["test"]["majority"],
    }
    scores["logistic"] = {"accuracy": np.mean(errors == 0), "mae": errors.mean()}
    return {
        "file": folder.name,
        "reviews": len(pairs),
        "tested": len(tested),
        "seconds": seconds,
        "peak_gb": peak,
        **{key: {x: round(own[x], 4) for x in ("accuracy", "mae")} for key, own in scores.items()},
        "gain_error": round(gains.std() / len(gains) ** 0.5, 4),
        "ece": round(results["test"]["ece"], 4),
        "found": audit(folder, [review for _, review in pairs], answers),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir", type=Path)
    parser.add_argument("files", nargs="+")
    arguments = parser.parse_args()
    error, files = CalibrationError(), []
    for name in arguments.files:
        files.append(file := measure(arguments.workdir, name))
        print(json.dumps(file), flush=True)
        lines = read(arguments.workdir / file["file"] / "run" / "test_predictions.jsonl")
        truth = np.array([line["true_rating"] for line in lines])
        error.add(np.array([line["probabilities"] for line in lines]), truth - 1)
    means = {
        key: {x: round(np.mean([file[key][x] for file in files]), 4) for x in ("accuracy", "mae")}
        for key in ("ours", "logistic", "unadapted", "tf_idf", "commonest")
    }
    gain_error = np.linalg.norm([file["gain_error"] for file in files]) / len(files)
    pooled = {"gain_error": round(gain_error, 4), "ece": round(error.value(), 4)}
    found = {key: sum(file["found"][key] for file in files) for key in ("moved", "audit", "hub")}
    print(json.dumps({"file": "all", **means, **pooled, "found": found}))


if __name__ == "__main__":
    main()
