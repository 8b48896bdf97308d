"""A stage between the first two, for a model that freezes its encoder."""

import dataclasses

from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import RunFolder
from revsum_jax.runs.weights import save_params
from revsum_jax.tasks.registry import frozen_parts
from revsum_jax.training.encodings import frozen_params, with_encodings
from revsum_jax.training.preparation import Prepared


def encode_once(prepared: Prepared, folder: RunFolder) -> Prepared:
    """Encodes every review, and gives a new run its own copy of the frozen weights."""
    config, corpus, held_out = prepared.manifest.config, prepared.corpus, prepared.held_out
    if not (parts := frozen_parts(config.model)):
        return prepared
    resumes = bool(committed_steps(folder.checkpoints))
    assert config.train.start_from
    run = LoadedRun(folder.path if resumes else config.train.start_from)
    learned_from = ["train", "test"] if config.data.split == "folds" else ["train"]
    splits = [
        *(corpus.splits[x] for x in learned_from),
        held_out["dev"].split,
        held_out["test"].split,
    ]
    *learning, dev, test = with_encodings(run, parts, corpus.vocabulary, splits)
    if not resumes:
        save_params(folder.frozen, folder.frozen_seal, 0, frozen_params(run, parts))
    encoded = corpus.splits | dict(zip(learned_from, learning, strict=True))
    held_out = {x: held_out[x]._replace(split=own) for x, own in (("dev", dev), ("test", test))}
    return prepared._replace(corpus=dataclasses.replace(corpus, splits=encoded), held_out=held_out)
