"""The third stage: the model, its batches and its scores, for a prepared corpus."""

from typing import NamedTuple

from revsum_jax.config import Config
from revsum_jax.config.fields import with_overrides
from revsum_jax.corpus.arrays import without_summaries
from revsum_jax.corpus.plan import TrainingPlan, steps_per_epoch
from revsum_jax.kernels.compute import compute_for
from revsum_jax.layers import Tree
from revsum_jax.parallel.sharding import DataParallel
from revsum_jax.tasks.registry import task_for
from revsum_jax.tasks.task import Outputs, Scores, Task
from revsum_jax.training.preparation import Prepared
from revsum_jax.training.trainer import Trainer


class Setup(NamedTuple):
    prepared: Prepared
    task: Task
    trainer: Trainer
    plan: TrainingPlan

    @classmethod
    def of(cls, prepared: Prepared, parallel: DataParallel) -> "Setup":
        manifest, vocabulary = prepared.manifest, prepared.corpus.vocabulary
        config = with_overrides(manifest.config, {"optimizer.warmup_steps": manifest.warmup_steps})
        split, train = prepared.corpus.splits["train"], config.train
        epoch_steps = steps_per_epoch(split, train.batch_size)
        trainer = Trainer(config, parallel, compute_for(config.runtime), vocabulary, epoch_steps)
        shapes = trainer.shapes(vocabulary)
        plan = TrainingPlan(split, shapes, config.seed, train.bucket_run)
        return cls(prepared, task_for(config), trainer, plan)

    @property
    def config(self) -> Config:
        return self.prepared.manifest.config

    def outputs(self, params: Tree, name: str, *, blank_summaries: bool = False) -> Outputs:
        """On the "dev" or the "test" reviews, and the same on every host."""
        reviews, split, _ = self.prepared.held_out[name]
        split = without_summaries(split) if blank_summaries else split
        values = self.trainer.predict(params, split, self.plan.shapes)
        return Outputs(values, reviews, self.prepared.corpus.vocabulary)

    def dev_scores(self, params: Tree) -> Scores:
        outputs = self.outputs(params, "dev")
        return self.task.scores(outputs, self.task.calibrate(outputs))
