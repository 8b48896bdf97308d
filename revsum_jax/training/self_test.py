"""A step, a save and a restore of a tiny model, on a job's own hosts, devices and storage."""

import dataclasses
import logging
import uuid

from revsum_jax.config import Config, DataConfig, ModelConfig, TrainConfig
from revsum_jax.config.fields import with_overrides
from revsum_jax.parallel import cluster
from revsum_jax.system import storage
from revsum_jax.tasks.registry import check_model
from revsum_jax.training.experiment import run_experiment

logger = logging.getLogger(__name__)


def run_self_test(job: Config, workdir: storage.Name) -> None:
    """Works in a folder of its own within `workdir`, and removes it."""
    check_model(job)
    tiny = Config(
        data=DataConfig(dataset="synthetic", vocab_size=1000, max_review_words=8, buckets=()),
        model=ModelConfig(embedding_size=8, hidden_size=8, layers=1),
        train=TrainConfig(batch_size=job.train.batch_size, microbatches=job.train.microbatches),
        runtime=dataclasses.replace(job.runtime, lstm="scan"),  # It needs no trial.
        cluster=job.cluster,
    )
    folder = storage.locate(workdir) / cluster.from_leader(f"self-test-{uuid.uuid4().hex}")
    try:
        for steps in (1, 2):  # The second run restores what the first saved.
            run_experiment(with_overrides(tiny, {"train.max_steps": steps}), folder)
    finally:
        if cluster.is_leader():
            folder.rmtree(missing_ok=True)
    logger.info("The self-test passed.")
