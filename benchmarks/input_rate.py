"""Times each input pipeline alone, planning included, with no model to wait for.

python benchmarks/input_rate.py movies data.path=REVIEWS.json.gz data.vectors=none
"""

import json
import sys
import time

import jax

from revsum_jax.config import load_config
from revsum_jax.corpus.feeds import FEEDS
from revsum_jax.corpus.plan import Shapes, TrainingPlan
from revsum_jax.corpus.prepared import prepare_corpus
from revsum_jax.corpus.sources import open_source
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.training.inputs import vocabulary_for

WARM_UP_STEPS = 2000  # Enough to compile the gather for every bucket.
TIMED_STEPS = 15_000  # More than an epoch of Movies & TV, so that planning one is counted.


def main(name: str, *overrides: str) -> None:
    config = load_config(name, dict(override.split("=", 1) for override in overrides))
    source, train = open_source(config.data), config.train
    corpus = prepare_corpus(source, vocabulary_for(source, config))
    shapes = Shapes.of(train.batch_size, config.data.buckets, corpus.vocabulary)
    sharding = DataParallel(config.runtime, train.batch_size).stacked
    rates = {}
    for pipeline, feed in FEEDS.items():
        plan = TrainingPlan(corpus.splits["train"], shapes, config.seed, train.bucket_run)
        dispatches = plan.dispatches(range(WARM_UP_STEPS + TIMED_STEPS), [WARM_UP_STEPS])
        for steps, batches in feed(plan.split, dispatches, sharding):
            jax.block_until_ready(batches)
            if steps.stop == WARM_UP_STEPS:
                start = time.perf_counter()
        rates[pipeline] = round(TIMED_STEPS * train.batch_size / (time.perf_counter() - start))
    print(json.dumps({"reviews_per_s": rates}))


if __name__ == "__main__":
    main(*sys.argv[1:])
