"""The first stage, before the devices are opened: the trial behind `runtime.lstm=auto`."""

from revsum_jax.config import Config
from revsum_jax.kernels.findings import Sizes
from revsum_jax.kernels.trial import hold_trial
from revsum_jax.pretrained.star_models import checkpoint_named
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import RunFolder
from revsum_jax.tasks.registry import lstm_sizes, lstm_units, task_for
from revsum_jax.tokens.vocabulary import Vocabulary
from revsum_jax.training.inputs import vocabulary_for
from revsum_jax.training.resume import with_inherited_reading
from revsum_jax.training.teacher_runs import teachers_to_train


def try_backends(config: Config, folder: RunFolder) -> None:
    """For a teacher too, since training it opens the devices."""
    for teacher in teachers_to_train(config, folder):
        if not checkpoint_named(teacher.name):
            try_backends(teacher.config(config), RunFolder(teacher.workdir))
    if lstm_units(config.model):
        hold_trial(config.runtime, lambda devices: _sizes(config, folder, devices))


def _sizes(config: Config, folder: RunFolder, devices: int) -> Sizes:
    if committed_steps(folder.checkpoints):
        vocabulary = Vocabulary.load(folder.vocabulary)
    else:  # It is cached for the next stage, and generated summaries don't change it.
        config = with_inherited_reading(config, folder)
        vocabulary = vocabulary_for(task_for(config).source(lambda real: real), config)
    return lstm_sizes(config, vocabulary, devices)
