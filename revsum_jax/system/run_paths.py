"""The names in a run folder or an export. No output of a command may take one."""

from etils import epath

from revsum_jax.system import storage


class RunPaths:
    def __init__(self, path: storage.Name) -> None:
        self.path = storage.locate(path)
        self.manifest = self.path / "run.json"
        self.vocabulary = self.path / "vocabulary"
        self.checkpoints = self.path / "checkpoints"
        self.damaged = self.path / "damaged"
        self.corpus = self.path / "corpus"
        self.metrics = self.path / "metrics.jsonl"
        self.tensorboard = self.path / "tensorboard"
        self.results = self.path / "results.json"
        self.predictions = self.path / "test_predictions.jsonl"
        self.calibration = self.path / "calibration.json"
        self.groups = self.path / "groups.json"
        self.fingerprints = self.path / "fingerprints.npz"
        self.failure = self.path / "diverged.txt"  # Why none of its checkpoints is of use.
        self.teacher = self.path / "teacher"  # A run folder, if this run trained its own.
        self.second_teacher = self.path / "second_teacher"
        self.targets = self.path / "targets.npy"  # Its teacher's answers.
        self.answers = self.path / "answers"  # Its own, as a teacher.
        self.inherited = self.path / "inherited.npz"  # Its ancestors' share of the fingerprints.
        self.frozen = self.path / "frozen.safetensors"  # The weights that training leaves alone.
        self.frozen_seal = self.path / "frozen.json"
        self.weights = self.path / "model.safetensors"  # The rest are an export's.
        self.export_seal = self.path / "export.json"
        self.card = self.path / "README.md"
        self.program = self.path / "model.jaxexport"
        self._lock_file, self._claim_file = self.path / ".lock", self.path / ".claim"

    @classmethod
    def owns(cls, path: epath.Path) -> bool:
        """Whether `path` is one of a run's or an export's own files or folders, or would be."""
        if path == path.parent or not (path.parent / "run.json").exists():
            return False
        own = (x for x in vars(cls(path.parent)).values() if isinstance(x, epath.Path))
        return path.name.casefold() in (x.name.casefold() for x in own if x != path.parent)
