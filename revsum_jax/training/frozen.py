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
    splits = [corpus.splits["train"], *(each.split for each in held_out.values())]
    train, *others = with_encodings(run, parts, corpus.vocabulary, splits)
    if not resumes:
        save_params(folder.frozen, folder.frozen_seal, 0, frozen_params(run, parts))
    return prepared._replace(
        corpus=dataclasses.replace(corpus, splits=corpus.splits | {"train": train}),
        held_out={
            name: held_out[name]._replace(split=split)
            for name, split in zip(held_out, others, strict=True)
        },
    )
