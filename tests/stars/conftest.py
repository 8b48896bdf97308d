import pytest

import revsum_jax
from tests.stars.checkpoint import save_star_checkpoint
from tests.support import distinct_rows, write_rows


@pytest.fixture(scope="session")
def hub(once):
    return f"hub:{once('star_checkpoint', save_star_checkpoint)}"


@pytest.fixture(scope="session")
def adapted(once, hub):
    """A folder with `reviews.jsonl` and its `run`. Row 3 has no rating, and row 5 repeats row 1."""

    def build(folder):
        rows = distinct_rows(300)
        rows[2], rows[4] = rows[2] | {"overall": None}, rows[0]
        path = write_rows(folder / "reviews.jsonl", rows)
        revsum_jax.train(path, start_from=hub, workdir=folder / "run")

    return once("adapted", build)
