"""`tpu_check.py TYPE TRAINING_ARGUMENTS...`: refuses a job that would fail on a new TPU.

It prints the `gs://` places that must exist, for tpu_vm.sh to ask gcloud about.
"""

import re
import sys
from pathlib import Path, PurePath

from revsum_jax.cli.arguments import parse_arguments
from revsum_jax.config.fields import flatten
from revsum_jax.config.loading import built_in_configs, load_config, run_file
from revsum_jax.errors import UserError
from revsum_jax.jobs import naming_runs
from revsum_jax.parallel.sharding import check_batch_size
from revsum_jax.tasks.registry import check_model
from revsum_jax.tokens.vectors import DOWNLOADS

ROOT = Path(__file__).resolve().parents[1]
_COPIED = ("configs", "launch", "revsum_jax")  # What `setup` puts on the workers.
_INPUTS = (
    *("data.path", "data.dev_path", "data.test_path", "data.business_path", "data.vectors"),
    *("data.summarizer", "teacher.unlabelled_path", "train.start_from"),
)


def places_needed(tpu_type: str, training: list[str]) -> list[str]:
    arguments = parse_arguments(["train", *training])
    if not arguments.config:
        raise UserError("Name a --config.")
    own_config = [arguments.config] if arguments.config not in built_in_configs() else []
    for name in (*own_config, *arguments.model_file):
        if not _is_copied(name):
            raise UserError(f"The workers won't have {name}. Put it in configs/, and name it so.")
    for name in arguments.model_file:
        run_file(ROOT / name)
    given = {"data.path": arguments.file}
    given |= naming_runs(arguments.start_from, arguments.teacher or ())
    overrides = arguments.overrides | {field: name for field, name in given.items() if name}
    config = load_config(ROOT / own_config[0] if own_config else arguments.config, overrides)
    check_model(config)
    if not config.data.path and config.data.dataset in (None, "marc", "yelp"):
        raise UserError("This config downloads no reviews. Pass --config.data.path=gs://...")

    generation, _, size = tpu_type.partition("-")
    # These two are named for their cores, of which a device has two.
    devices = int(size) // (2 if generation in ("v4", "v5p") else 1)
    if not config.runtime.devices:
        check_batch_size(config.train.batch_size, devices, config.train.microbatches)
    bucket = re.match(r"gs://[^/]+", arguments.workdir or "")
    if int(size) > 8 and not bucket:
        raise UserError(f"A {tpu_type} has several workers, which need a --workdir on gs://.")

    inputs = [name for field in _INPUTS if (name := flatten(config)[field])]
    inputs += config.teacher.runs
    for name in inputs:
        if not (
            name.startswith(("gs://", "hub:", "tfds:")) or name in DOWNLOADS or _is_copied(name)
        ):
            raise UserError(f"The workers won't have {name}. Copy it to gs://, and name it there.")
    return [*([bucket[0]] if bucket else []), *(x for x in inputs if x.startswith("gs://"))]


def _is_copied(name: str | Path) -> bool:
    return PurePath(name).parts[0] in _COPIED and (ROOT / name).exists()


if __name__ == "__main__":
    try:
        sys.stdout.writelines(f"{place}\n" for place in places_needed(sys.argv[1], sys.argv[2:]))
    except UserError as error:
        sys.exit(f"tpu_vm.sh: {error}")
