"""Real processes and real clients, with `gs://` served by a stand-in on loopback."""

import json
import shutil
import signal

import chex
import pytest

from tests import gcs_stand_in
from tests.jobs import finish, job, processes, wait_until
from tests.support import amazon_rows, logged, saved_trees, write_glove, write_rows

pytestmark = pytest.mark.slow

RUN = "gs://bucket/runs/my run"
PREFIX = "runs/my run/"


@pytest.fixture
def bucket():
    with gcs_stand_in.serving() as bucket:
        yield bucket
    assert bucket.unsupported == []


def steps(bucket, last_file="commit_success.txt"):
    names = (name.removeprefix(f"{PREFIX}checkpoints/").split("/") for name in list(bucket.objects))
    return sorted({int(n[0]) for n in names if n[0].isdigit() and last_file in (None, n[-1])})


def download(bucket, folder):
    for name, stored in bucket.objects.items():
        if name.startswith(PREFIX):
            path = folder / name.removeprefix(PREFIX)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(stored.content)
    return folder


def revsum(scratch, bucket, *arguments, status=0):
    with processes(scratch, [["-m", "revsum_jax", *arguments]], env=bucket.environment()) as (one,):
        return one.ends_with(status)


def test_a_run_in_a_bucket_survives_and_equals_a_local_one(tmp_path, bucket):
    rows = amazon_rows(400)
    reviews, glove = write_rows(tmp_path / "reviews.json.gz", rows), tmp_path / "glove.txt"
    write_glove(glove, sorted({word for row in rows for word in row["reviewText"].split()}))
    settings = {"train.max_steps": 50, "train.checkpoint_every": 5, "data.buckets": ""}
    local = settings | {"data.path": reviews, "data.vectors": glove}
    finish(tmp_path, tmp_path / "local", local, hosts=2)

    for name in ("reviews.json.gz", "glove.txt"):
        bucket.put(name, (tmp_path / name).read_bytes())
    settings |= {
        "data.path": "gs://bucket/reviews.json.gz",
        "data.vectors": "gs://bucket/glove.txt",
    }

    def on_new_machines():
        for cache in tmp_path.glob("cache?"):
            shutil.rmtree(cache)
        return job(tmp_path, RUN, settings, hosts=2, env=bucket.environment())

    def mid_save():
        return len(steps(bucket)) >= 2 and steps(bucket, None)[-1] > steps(bucket)[-1]

    with on_new_machines() as hosts:
        wait_until(hosts, mid_save)
        hosts[0].kill()
    *_, earlier, newest = steps(bucket)
    assert steps(bucket, None)[-1] > newest
    bucket.put(f"{PREFIX}checkpoints/{newest}/params/manifest.ocdbt", b"junk")

    with on_new_machines() as hosts:
        output = hosts[0].ends_with(0)
    assert f"The checkpoint of step {newest} is damaged" in output
    assert f"Resuming from step {earlier}." in output
    assert steps(bucket) == steps(bucket, None)

    copy = download(bucket, tmp_path / "copy")
    chex.assert_trees_all_equal(saved_trees(copy, 50), saved_trees(tmp_path / "local", 50))
    assert any(copy.glob(f"damaged/{newest}-*/params"))
    assert logged(copy, "dev") == logged(tmp_path / "local", "dev")
    logged_steps = [
        [line["step"] for line in logged(run, "train")] for run in (copy, tmp_path / "local")
    ]
    assert logged_steps[0] == logged_steps[1]
    assert any((copy / "tensorboard").iterdir())

    remote = revsum(tmp_path, bucket, "evaluate", RUN, settings["data.path"], "--json")
    scores = json.loads(remote.splitlines()[-1])
    assert scores["count"] + scores["already_seen"] == 400
    assert scores == json.loads(revsum(tmp_path, bucket, "evaluate", copy, reviews, "--json"))


def test_the_newer_of_two_jobs_takes_the_folder(tmp_path, bucket):
    settings, env = {"train.checkpoint_every": 10**6, "data.buckets": ""}, bucket.environment()
    (tmp_path / "newer").mkdir()
    with job(tmp_path, RUN, settings | {"train.max_steps": 10**6}, env=env) as (older,):
        wait_until([older], lambda: f"{PREFIX}corpus/complete.json" in bucket.objects)
        older.send_signal(signal.SIGSTOP)
        finish(tmp_path / "newer", RUN, settings | {"train.max_steps": 3}, env=env)
        before = dict(bucket.objects)
        older.send_signal(signal.SIGCONT)
        assert "A newer job has taken over" in older.ends_with(1)
    assert bucket.objects == before


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gs://bucket/absent.json", "gs://bucket/absent.json does not exist"),
        ("gs://other/reviews.json", "gs://other doesn't exist"),
        ("s3://bucket/reviews.json", "neither a local path nor gs://"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, bucket, name, message):
    assert message in revsum(tmp_path, bucket, "inspect", name, status=1)


def test_a_bucket_is_read_after_a_local_path(tmp_path, bucket):
    bucket.put("note.txt", b"from the bucket")
    program = (
        "from revsum_jax.system.storage import locate; locate('.').exists(); "
        "print(locate('gs://bucket/note.txt').read_text())"
    )
    with processes(tmp_path, [["-c", program]], env=bucket.environment()) as (one,):
        assert "from the bucket" in one.ends_with(0)
