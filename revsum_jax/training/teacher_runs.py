"""Who teaches a student: finished runs, or ones that are first trained in its own folder."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from revsum_jax.config import Config, load_config
from revsum_jax.config.fields import Mark, flatten
from revsum_jax.errors import UserError
from revsum_jax.pretrained.star_models import checkpoint_named
from revsum_jax.runs.checkpoints import committed_steps
from revsum_jax.runs.folder import RunFolder
from revsum_jax.training.recipe import config_for_file


class OwnTeacher(NamedTuple):
    name: str  # A config's or a hub model's.
    workdir: str
    learns_from: str | None = None

    def config(self, student: Config) -> Config:
        given = flatten(student, Mark.SHARED)
        given |= {"teacher.run": self.learns_from} if self.learns_from else {}
        if checkpoint_named(self.name):
            if not student.data.path:
                raise UserError(f"To adapt {self.name}, name the reviews in data.path.")
            del given["runtime.devices"]  # Its adapter is tiny.
            given["train.start_from"] = self.name
            return config_for_file(student.data.path, given, self.workdir, as_teacher=True)
        teacher = load_config(self.name, given)
        if teacher.teacher.configs:
            raise UserError(
                f"teacher.config={self.name} needs a teacher itself. Train it first, and pass it "
                "as --teacher."
            )
        return teacher


def teachers_of(student: Config, folder: RunFolder) -> list[str]:
    return [*student.teacher.runs, *(each.workdir for each in _own_teachers(student, folder))]


def teachers_to_train(student: Config, folder: RunFolder) -> list[OwnTeacher]:
    """In the order that they need each other. None are left once the student is under way."""
    own = list(_own_teachers(student, folder))
    return [] if own and committed_steps(folder.checkpoints) else own[::-1]


def adapts_its_teacher(student: Config) -> bool:
    """Whether its only teacher is a hub model, adapted to its reviews."""
    names = student.teacher.configs
    return len(names) == 1 and bool(checkpoint_named(names[0]))


def _own_teachers(student: Config, folder: RunFolder) -> Iterator[OwnTeacher]:
    """The second teaches the first too, since the first alone rates the added text."""
    first, second = os.fspath(folder.teacher), os.fspath(folder.second_teacher)
    match student.teacher.configs:
        case (only,):
            yield OwnTeacher(only, first)
        case (quick, slow):
            yield OwnTeacher(quick, first, learns_from=second)
            yield OwnTeacher(slow, second)
