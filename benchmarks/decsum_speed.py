"""Times DecSum's selection beside a plain loop, and checks that both pick the same sentences.

python benchmarks/decsum_speed.py RUN FILE [GROUPS [REVIEWS]]

The loop calls SciPy and the decision function once for each candidate, and the sentence model once
for each group. Both run once beforehand, so no compiling is timed.
"""

import copy
import itertools
import json
import math
import sys
import time
from collections.abc import Sequence

import numpy as np
from scipy.stats import wasserstein_distance

from revsum_jax.decsum.decision import RunDecision
from revsum_jax.decsum.document import TextFunction
from revsum_jax.decsum.methods import Methods
from revsum_jax.decsum.selector import Selector
from revsum_jax.decsum.sentence_vectors import SentenceVectors
from revsum_jax.decsum.settings import DEFAULT_WORDS, SENTENCE_MODEL, Settings
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.reading.groups import read_groups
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
        beam = [chosen for _, chosen in sorted(ranked)[: Settings().beam_size]]
    return [sentences[index] for index in min(finished)[1]]


class _Timed:
    def __init__(self, function: TextFunction) -> None:
        self._function, self.seconds = function, 0.0

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        start = time.perf_counter()
        outputs = self._function(texts)
        self.seconds += time.perf_counter() - start
        return outputs


def main(run: str, file: str, count: str = "32", reviews: str = "10") -> None:
    prepare_host()
    # Longer groups than the file has are made by joining several.
    texts = (text for group in read_groups(file, 10, rated=False) for text in group.reviews)
    groups = [list(itertools.islice(texts, int(reviews))) for _ in range(int(count))]
    batched, vectors = RunDecision(LoadedRun(run)), _Timed(SentenceVectors(SENTENCE_MODEL))
    selector = Selector(Methods(batched, vectors), Settings())
    single = copy.copy(batched)  # One row a call, so the loop pays for no filler rows.
    single.shapes = batched.shapes._replace(batch_tokens=1)
    contenders = {
        "revsum": lambda: [line["sentences"] for line in selector.select(groups)],
        "plain_loop": lambda: [plain_loop(group, single, vectors) for group in groups],
    }
    report: dict[str, object] = {"groups": len(groups), "reviews": int(reviews)}
    extracts = []
    for name, select in contenders.items():
        select()
        start, vectors.seconds = time.perf_counter(), 0.0
        extracts.append(select())
        seconds = time.perf_counter() - start
        report[name] = {
            "seconds_a_group": round(seconds / len(groups), 3),
            "of_which_sentence_vectors": round(vectors.seconds / len(groups), 3),
        }
    report["same_sentences"] = sum(ours == plain for ours, plain in zip(*extracts, strict=True))
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
