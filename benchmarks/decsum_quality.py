"""`revsum decsum evaluate` on a regressor's dev or test businesses, with TF-IDF as a judge too.

python benchmarks/decsum_quality.py RUN FILE test tf_idf [objective=paper ...]
python benchmarks/decsum_quality.py RUN FILE dev hub:stars

`tf_idf` is a ridge regression on words and pairs of them, from the run's training reviews.
"""

import contextlib
import json
import sys
from collections.abc import Sequence
from unittest import mock

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from revsum_jax.config.fields import with_overrides
from revsum_jax.decsum.decision import RegressorDecision, open_decision
from revsum_jax.decsum.document import TextFunction
from revsum_jax.decsum.evaluation import Comparison, evaluate
from revsum_jax.decsum.methods import Methods, vectors_for
from revsum_jax.decsum.settings import SENTENCE_MODEL, Settings
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.reading.groups import Group, read_groups
from revsum_jax.system.host import prepare_host


def tf_idf(training: Sequence[Group]) -> TextFunction:
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=3, sublinear_tf=True), Ridge())
    model.fit(
        [text for group in training for text in group.reviews],
        [rating for group in training for rating in group.ratings],
    )
    return lambda texts: np.array([model.predict(text.split("\n")).mean() for text in texts])


def main(run: str, file: str, split: str, judge: str, *overrides: str) -> None:
    prepare_host()
    decision = RegressorDecision(LoadedRun(run))
    data = decision.run.manifest.config.data
    split_of = json.loads(decision.run.folder.groups.read_bytes())
    groups = list(read_groups(file, data.future_reviews, among=split_of))
    training, asked = ([x for x in groups if split_of[x.id] == each] for each in ("train", split))

    changes = dict(override.split("=", 1) for override in overrides)
    settings = with_overrides(Settings(), changes)
    methods = Methods(decision, vectors_for(settings, SENTENCE_MODEL))
    judged_by = tf_idf(training) if judge == "tf_idf" else open_decision(judge)
    sizes = data.first_reviews, data.future_reviews
    comparison = Comparison(methods.available(), False, *sizes, None, judged_by)
    # Dev calibrated the run, so `evaluate` would leave it out.
    allow_dev = mock.patch.object(decision, "unseen", lambda _, reviews: reviews)
    with allow_dev if split == "dev" else contextlib.nullcontext():
        result = evaluate(asked, methods, settings, comparison)
    print(json.dumps({"split": split, "judge": judge, **changes} | result))


if __name__ == "__main__":
    main(*sys.argv[1:])
