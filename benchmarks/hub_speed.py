"""Times `hub:stars` beside `transformers`, on a sample of a file, and compares their answers.

python benchmarks/hub_speed.py FILE [REVIEWS]
"""

import copy
import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers

import revsum_jax
from revsum_jax.pretrained.star_models import DEFAULT_CHECKPOINT
from revsum_jax.reading.readers import usable_reviews
from revsum_jax.tokens.vocabulary import reservoir_sample

_ROUNDS = 3


def main(path: str, count: str = "200") -> None:
    reviews = reservoir_sample((review for _, review in usable_reviews(path)), int(count))
    bodies, titles = [each.review for each in reviews], [each.summary for each in reviews]
    texts = [f"{each.summary} {each.review}" for each in reviews]
    ours = revsum_jax.load("hub:stars")
    pipeline = transformers.pipeline("text-classification", DEFAULT_CHECKPOINT, device="cpu")
    tokenize: Any = functools.partial(pipeline.tokenizer, truncation=True)

    @torch.inference_mode()
    def by_length(model: Any, tokens: int) -> np.ndarray:
        """Each batch has about so many `tokens`."""
        ids, answers = tokenize(texts)["input_ids"], np.zeros((len(texts), 5))
        left = sorted(range(len(texts)), key=lambda row: -len(ids[row]))
        while left:
            size = max(1, tokens // len(ids[left[0]]))
            rows, left = left[:size], left[size:]
            batch = pipeline.tokenizer.pad(
                {"input_ids": [ids[x] for x in rows]}, return_tensors="pt"
            )
            answers[rows] = model(**batch).logits.float().softmax(1)
        return answers

    def seconds(run: Callable[[], object]) -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    def piped(size: int) -> object:
        return pipeline(texts, batch_size=size, truncation=True)

    half = copy.deepcopy(pipeline.model).to(torch.bfloat16)
    choices: dict[str, tuple[Callable[[int], object], tuple[int, ...]]] = {
        "pipeline": (piped, (1, 2, 4, 8, 32)),
        "sorted_float32": (functools.partial(by_length, pipeline.model), (512, 1024, 2048)),
        "sorted_bfloat16": (functools.partial(by_length, half), (512, 2048)),
    }
    runs: dict[str, Callable[[], object]] = {"revsum": lambda: ours.predict(bodies, titles)}
    best = {}
    for name, (run, sizes) in choices.items():
        best[name] = min(sizes, key=lambda size: seconds(functools.partial(run, size)))
        runs[name] = functools.partial(run, best[name])

    answers = [
        (n, x["probabilities"])
        for n, x in enumerate(ours.predict(bodies, titles))
        if x["rating"] and "truncated" not in x
    ]
    exact = by_length(pipeline.model, 1024)
    gap = max(abs(exact[row] - own).max() for row, own in answers)
    rounds = [{name: seconds(run) for name, run in runs.items()} for _ in range(_ROUNDS)]
    rates = {x: round(len(texts) / statistics.median(r[x] for r in rounds), 1) for x in runs}
    ratios = {x: round(statistics.median(r[x] / r["revsum"] for r in rounds), 2) for x in choices}
    report = {"reviews_per_s": rates, "our_speedup": ratios, "best_batch": best}
    print(json.dumps(report | {"largest_gap": round(gap, 5), "kernels": ours.run.arithmetic}))


if __name__ == "__main__":
    main(*sys.argv[1:])
