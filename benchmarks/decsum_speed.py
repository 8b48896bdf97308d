"""Times DecSum's selection, for groups of so many reviews, and gives the peak memory.

python benchmarks/decsum_speed.py RUN FILE GROUPS REVIEWS [objective=paper ...]

Groups are made by joining the file's own. One other group goes first, so no compiling is timed.
The paper's objective is also timed as a plain loop, which calls SciPy and the decision function
once for each candidate, and should pick the same sentences.
"""

import copy
import itertools
import json
import math
import resource
import sys
import time
from collections.abc import Sequence

import numpy as np
from scipy.stats import wasserstein_distance

from revsum_jax.config import DataConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.decsum.decision import RegressorDecision, open_decision
from revsum_jax.decsum.document import TextFunction
from revsum_jax.decsum.methods import Methods, vectors_for
from revsum_jax.decsum.selector import Selector
from revsum_jax.decsum.settings import DEFAULT_WORDS, Settings
from revsum_jax.reading.products import read_products
from revsum_jax.reading.text import split_sentences
from revsum_jax.system.host import prepare_host

Chosen = tuple[int, ...]


def plain_loop(reviews: Sequence[str], decision: TextFunction, embed: TextFunction) -> list[str]:
    sentences = [sentence for review in reviews for sentence in split_sentences(review)]
    words = [len(sentence.split()) for sentence in sentences]
    options = [
        index
        for index, sentence in enumerate(sentences)
        if 3 <= words[index] <= DEFAULT_WORDS and sentences.index(sentence) == index
    ]
    vectors = dict(zip(options, embed([sentences[i] for i in options]), strict=True))
    [full] = decision(["\n".join(filter(None, reviews))])
    scores = [decision([sentence])[0] for sentence in sentences]
    deviation = np.std(scores)

    def additions(chosen: Chosen) -> list[int]:
        room = DEFAULT_WORDS - sum(words[index] for index in chosen)
        return [index for index in options if index not in chosen and words[index] <= room]

    def loss_and_rank(chosen: Chosen) -> tuple[float, float]:
        [prediction] = decision([" ".join(sentences[index] for index in chosen)])
        spread = math.log(wasserstein_distance([scores[i] for i in chosen], scores) + 1e-6)
        nearest = (
            max((float(vectors[i] @ vectors[j]) for j in chosen if j != i), default=0)
            for i in chosen
        )
        slack = deviation if additions(chosen) else 0
        loss = math.log(abs(prediction - full) + slack + 1e-6) + spread + sum(nearest)
        return round(loss, 9), round(loss if len(chosen) > 1 else spread, 9)

    beam: list[Chosen] = [()]
    finished = []
    while beam:
        ranked = []
        for chosen in {tuple(sorted([*old, new])) for old in beam for new in additions(old)}:
            loss, rank = loss_and_rank(chosen)
            if additions(chosen):
                ranked.append((rank, chosen))
            else:
                finished.append((loss, chosen))
        beam = [chosen for _, chosen in sorted(ranked)[: Settings(objective="paper").beam]]
    return [sentences[index] for index in min(finished)[1]]


class _Timed:
    def __init__(self, function: TextFunction) -> None:
        self._function, self.seconds = function, 0.0

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        start = time.perf_counter()
        outputs = self._function(texts)
        self.seconds += time.perf_counter() - start
        return outputs


def main(run: str, file: str, count: str, reviews: str, *overrides: str) -> None:
    prepare_host()
    products = read_products(file, DataConfig(), needs_dates=False)
    texts = (text for product in products for text in product.reviews[:10])
    first, *groups = [list(itertools.islice(texts, n)) for n in [30] + [int(reviews)] * int(count)]
    changes = dict(override.split("=", 1) for override in overrides)
    settings = with_overrides(Settings(), changes)
    vectors = _Timed(vectors_for(settings, None))
    decision = open_decision(run)
    selector = Selector(Methods(decision, vectors), settings)
    selector.select([first])

    start, vectors.seconds = time.perf_counter(), 0.0
    lines = selector.select(groups)
    report = {
        "reviews_read": lines[0]["reviews_read"],
        "seconds_a_group": round((time.perf_counter() - start) / len(groups), 3),
        "of_which_sentence_vectors": round(vectors.seconds / len(groups), 3),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
    }
    if settings.objective == "paper" and isinstance(decision, RegressorDecision):
        single = copy.copy(decision)  # One row a call, so the loop pays for no filler rows.
        single.shapes = decision.shapes._replace(batch_tokens=1)
        plain_loop(first, single, vectors)
        start = time.perf_counter()
        plain = [plain_loop(group, single, vectors) for group in groups]
        report["plain_loop_seconds_a_group"] = round((time.perf_counter() - start) / len(groups), 3)
        report["same_sentences"] = sum(
            x["sentences"] == y for x, y in zip(lines, plain, strict=True)
        )
    print(json.dumps({"groups": len(groups), "reviews": int(reviews), **changes, **report}))


if __name__ == "__main__":
    main(*sys.argv[1:])
