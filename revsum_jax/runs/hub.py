"""A star-rating checkpoint as a finished run, so that `hub:NAME` serves wherever a run does."""

from pathlib import Path

from revsum_jax.batch import STARS
from revsum_jax.config import Config, DataConfig, ModelConfig
from revsum_jax.errors import UserError
from revsum_jax.layers import Tree
from revsum_jax.layers.adapter import blank_adapter
from revsum_jax.pretrained.files import UnreachableError, model_json, revision_of
from revsum_jax.pretrained.star_models import PREFIX, checkpoint_named, outputs_by_stars
from revsum_jax.pretrained.weights import read_weights
from revsum_jax.reading.fingerprints import Learned
from revsum_jax.runs.folder import Manifest, RunFolder, write_json
from revsum_jax.system.cache import cached_folder
from revsum_jax.system.storage import Name
from revsum_jax.tasks.registry import task_for
from revsum_jax.tokens.vocabulary import pretrained_vocabulary

STARS_CONFIG = Config(data=DataConfig(max_summary_words=48), model=ModelConfig(name="stars"))


def open_run(name: Name) -> RunFolder:
    """A run to read: a run folder, an export or a `hub:` name."""
    checkpoint = checkpoint_named(name)
    try:
        return HubRun(checkpoint) if checkpoint else RunFolder(name)
    except UnreachableError as error:
        raise UserError(
            f"{error} Then use {PREFIX}DIR in place of {name}, or with `revsum train` and `revsum "
            f"audit`, pass --start-from {PREFIX}DIR. To train with no download, run `revsum train "
            "FILE --config music --config.data.split=random`."
        ) from error


class HubRun(RunFolder):
    """Its small files are in the cache. Its weights stay in the checkpoint."""

    def __init__(self, checkpoint: str) -> None:
        self._checkpoint = checkpoint
        self._outputs = outputs_by_stars(checkpoint)  # Another kind of model is refused first.
        vocabulary = pretrained_vocabulary(checkpoint, STARS_CONFIG.data.max_tokens)
        assert vocabulary.architecture
        self._architecture = vocabulary.architecture
        revisions = {checkpoint: revision_of(checkpoint)}

        def build(path: Path) -> None:
            folder = RunFolder(path)
            folder.write_manifest(Manifest(STARS_CONFIG, {}, revisions=revisions))
            task_for(STARS_CONFIG).with_limits(vocabulary).save(folder.vocabulary)
            folder.write_learned(Learned.of(()))
            write_json(folder.results, {})

        inputs = [revisions, vocabulary.digest(), model_json(checkpoint, "config.json")]
        super().__init__(cached_folder("hub", inputs, build))

    def read_params(self, parts: set[str]) -> Tree:
        """At least those `parts`."""
        params = {"adapter": blank_adapter(STARS + self._architecture.features)}
        if parts <= params.keys():
            return params
        return params | read_weights(self._checkpoint, self._architecture, self._outputs)
