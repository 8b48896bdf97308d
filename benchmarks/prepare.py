"""Times data preparation alone. Run it twice: with an empty REVSUM_CACHE, then with a full one.

python benchmarks/prepare.py movies data.path=OUT.json.gz data.vectors=none
"""

import json
import resource
import sys
import time

from revsum_jax.system.host import prepare_host


def main(name: str, *overrides: str) -> None:
    prepare_host()
    start = time.perf_counter()  # Imports count: a user waits for them too.
    from revsum_jax.config import load_config
    from revsum_jax.corpus.prepared import prepare_corpus
    from revsum_jax.corpus.sources import open_source
    from revsum_jax.training.inputs import vocabulary_for

    config = load_config(name, dict(override.split("=", 1) for override in overrides))
    source = open_source(config.data)
    corpus = prepare_corpus(source, vocabulary_for(source, config))
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # As Linux counts it.
    report = {
        "seconds": round(time.perf_counter() - start, 1),
        "peak_gb": round(peak_kib * 1024 / 1e9, 2),
        "training_reviews": len(corpus.splits["train"].labels),
        "review_limit": corpus.vocabulary.review_limit,
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
