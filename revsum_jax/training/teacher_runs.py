"""Who teaches a student: finished runs, or ones that are first trained in its own folder."""

import os

from revsum_jax.config import Config, load_config
from revsum_jax.config.fields import Mark, flatten
from revsum_jax.errors import UserError
from revsum_jax.pretrained.star_models import checkpoint_named
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import RunFolder
from revsum_jax.system.storage import Name
from revsum_jax.training.recipe import config_for_file


def teachers_of(student: Config, folder: RunFolder) -> list[Name]:
    return [*student.teacher.runs, *_own_teachers(student, folder)]


def teachers_to_train(student: Config, folder: RunFolder) -> dict[str, str]:
    """Their configs' names, by folder. None are left once the student is under way."""
    own = _own_teachers(student, folder)
    return {} if own and committed_steps(folder.checkpoints) else own


def adapts_its_teacher(student: Config) -> bool:
    """Whether its only teacher is a hub model, adapted to its reviews."""
    names = student.teacher.configs
    return len(names) == 1 and bool(checkpoint_named(names[0]))


def config_of_teacher(student: Config, name: str, workdir: Name) -> Config:
    shared = flatten(student, Mark.SHARED)
    if checkpoint_named(name):
        if not student.data.path:
            raise UserError(f"To adapt {name}, name the reviews in data.path.")
        del shared["runtime.devices"]  # Its adapter is tiny.
        return config_for_file(student.data.path, shared | {"train.start_from": name}, workdir)
    teacher = load_config(name, shared)
    if teacher.teacher.configs:
        raise UserError(
            f"teacher.config={name} needs a teacher itself. Train it first, and pass it as "
            "--teacher."
        )
    return teacher


def _own_teachers(student: Config, folder: RunFolder) -> dict[str, str]:
    places = map(os.fspath, (folder.teacher, folder.second_teacher))
    return dict(zip(places, student.teacher.configs, strict=False))
