"""The job scripts, against fakes on PATH. The fake gcloud has two workers, as two home folders."""

import json
import os
import shlex
import subprocess
import sys
import time

import pytest

from launch.tpu_check import places_needed
from revsum_jax.cli.arguments import parse_arguments
from revsum_jax.config import load_config
from revsum_jax.errors import UserError
from tests.support import ROOT

AWKWARD = ["two words", "it's", '"quoted"', "$HOME `id` $(id); & | *", "a\nb", "", "é \\"]
TRAINING = ["--config", "movies", "--workdir", "gs://bucket/my run"]

GCLOUD = """
import json, os, pathlib, shutil, subprocess, sys
cloud, arguments = pathlib.Path(os.environ["FAKE_CLOUD"]), sys.argv[1:]
with (cloud / "calls").open("a") as calls:
    print(json.dumps(arguments), file=calls)
flags = dict(each.partition("=")[::2] for each in arguments if each.startswith("--"))
homes = [cloud / "tpu" / f"worker{n}" for n in range(2 if flags.get("--worker") == "all" else 1)]
if (cloud / "refused").exists() and (cloud / "refused").read_text() in arguments:
    sys.exit("ERROR: (gcloud) refused")
match arguments[3] if arguments[0] == "compute" else None:
    case "create":
        for index in range(2):
            (cloud / "tpu" / f"worker{index}").mkdir(parents=True)
        (cloud / "tpu" / "state").write_text("READY")
    case "delete":
        shutil.rmtree(cloud / "tpu")
    case "list":
        if (cloud / "offline").exists():
            sys.exit("no network")
        print("revsum-other\\tREADY")
        if (cloud / "tpu").exists():
            print("revsum\\t" + (cloud / "tpu" / "state").read_text())
    case "scp":
        if not (os.environ.get("SSH_AUTH_SOCK") and (cloud / "loaded").exists()):
            sys.exit("The key is not in ssh-agent.")
        for home in homes:
            shutil.copy(arguments[4], home / arguments[5].partition(":")[2])
    case "ssh":
        sys.exit(max(subprocess.call(["sh", "-c", flags["--command"]], cwd=h) for h in homes))
"""

# Stands for pip, uv and the environment's Python, each of which makes the next.
TOOL = """
import json, pathlib, shutil, signal, sys, time
name, arguments = pathlib.Path(sys.argv[0]).name, sys.argv[1:]
if "--self-test" in arguments:
    pathlib.Path("self_test.json").write_text(json.dumps(arguments))
    sys.exit(pathlib.Path("../broken").exists())
elif name == "python":
    signal.signal(signal.SIGTERM, lambda *_: (print("Saved."), sys.exit(143)))
    pathlib.Path("partial").write_text(json.dumps(arguments))
    pathlib.Path("partial").rename("job.json")
    time.sleep(60)
elif name == "python3" or arguments[0] == "venv":
    made = pathlib.Path(".tools/bin/uv" if name == "python3" else ".venv/bin/python")
    made.parent.mkdir(parents=True)
    shutil.copy(sys.argv[0], made)
"""

SSH = """
import os, pathlib, subprocess, sys
name, loaded = pathlib.Path(sys.argv[0]).name, pathlib.Path(os.environ["FAKE_CLOUD"], "loaded")
if name == "ssh-keygen":
    pathlib.Path(sys.argv[-1]).touch()
elif name == "ssh-agent":
    loaded.unlink(missing_ok=True)
    agent = subprocess.Popen(["sleep", "99"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    print(f"export SSH_AUTH_SOCK=own SSH_AGENT_PID={agent.pid}")
elif not os.environ.get("SSH_AUTH_SOCK"):
    sys.exit(2)
elif sys.argv[1] in ("-l", "-T"):
    sys.exit(not loaded.exists())
else:
    loaded.write_bytes(pathlib.Path(sys.argv[1]).read_bytes())
"""


def install(folder, name, program):
    (folder / name).write_text(f"#!{sys.executable} -S\n{program}")
    (folder / name).chmod(0o755)


class Cloud:
    def __init__(self, folder):
        self.folder = folder
        install(folder, "gcloud", GCLOUD)
        install(folder, "python3", TOOL)
        for name in ("ssh-keygen", "ssh-agent", "ssh-add"):
            install(folder, name, SSH)
        self.env = {"PATH": f"{folder}:{os.environ['PATH']}", "FAKE_CLOUD": str(folder)}
        self.env |= {"HOME": str(folder), "TPU_ZONE": "us-west4-a", "TPU_TYPE": "v5litepod-16"}
        self.env["PYTHON"] = "/no/environment"  # So that any words pass for training arguments.

    def __call__(self, *arguments, status=0):
        command = [ROOT / "launch" / "tpu_vm.sh", *arguments]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def take_calls(self):
        path = self.folder / "calls"
        calls = list(map(json.loads, path.read_text().splitlines())) if path.exists() else []
        path.unlink(missing_ok=True)
        return calls

    def take_verbs(self):
        return [call[3] for call in self.take_calls() if call[0] == "compute"]

    def take_jobs(self):
        """What each worker's Python was started with."""
        paths = [self.folder / f"tpu/worker{index}/revsum-jax/job.json" for index in range(2)]
        deadline = time.monotonic() + 20
        while not all(path.exists() for path in paths):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return [json.loads(path.rename(path.with_suffix(".seen")).read_text()) for path in paths]


@pytest.fixture
def cloud(tmp_path):
    cloud = Cloud(tmp_path)
    yield cloud
    if (tmp_path / "tpu/worker0/revsum-jax").exists():
        cloud("stop")


def test_a_job_gets_its_arguments_on_every_worker_and_outlives_the_connection(cloud):
    cloud("create", "--spot", "--project=my-project")
    assert cloud.take_calls()[-1] == [
        *("compute", "tpus", "tpu-vm", "create", "revsum", "--accelerator-type=v5litepod-16"),
        *("--version=v2-alpha-tpuv5-lite", "--spot", "--zone=us-west4-a", "--project=my-project"),
    ]
    cloud("setup")
    assert (cloud.folder / "tpu/worker1/revsum-jax/revsum_jax/parallel/cluster.py").exists()
    cloud("run", "--", *TRAINING, *AWKWARD)
    first, second = cloud.take_jobs()
    assert first == second
    assert first[3:] == [*TRAINING, *AWKWARD]
    parsed = parse_arguments(["train", *first[1 : -len(AWKWARD)]])
    config = load_config(parsed.config, parsed.overrides)
    assert (config.cluster.kind, config.runtime.platform) == ("tpu_vm", "tpu")

    assert "A job is running" in cloud("run", "--", "--config", "other", status=1)
    cloud("stop")
    assert cloud("logs").count("Saved.\nThe job exited with status 143.") == 2
    cloud("resume")
    assert cloud.take_jobs() == [first, second]
    cloud("stop")
    cloud("delete")
    assert not (cloud.folder / "tpu").exists()


@pytest.mark.parametrize("fate", ["PREEMPTED", "gone"])
def test_resume_replaces_a_lost_tpu_and_nothing_else(cloud, fate):
    for arguments in (["create"], ["setup"], ["run", "--", *TRAINING, *AWKWARD]):
        cloud(*arguments)
    jobs = cloud.take_jobs()
    cloud("stop")
    cloud.take_calls()

    (cloud.folder / "tpu/state").write_text("REPAIRING")
    assert "is REPAIRING" in cloud("resume", status=2)
    (cloud.folder / "tpu/state").write_text("PREEMPTED")
    assert "--version" in cloud("resume", "--type", "v99-8", status=2)
    (cloud.folder / "offline").touch()
    cloud("resume", status=1)
    assert cloud.take_verbs() == ["list"] * 3

    (cloud.folder / "offline").unlink()
    if fate == "gone":
        cloud("delete")
    cloud("resume")
    verbs = cloud.take_verbs()
    assert (verbs.count("delete"), verbs.count("create")) == (1, 1)
    assert cloud.take_jobs() == jobs


def test_start_goes_from_nothing_to_a_job_by_way_of_a_self_test(cloud):
    cloud.env |= {"PYTHON": sys.executable, "SSH_AUTH_SOCK": "the user's"}
    cloud("start", "--", *TRAINING)
    assert ["storage", "ls", "gs://bucket"] in cloud.take_calls()
    for index, job in enumerate(cloud.take_jobs()):
        tested = cloud.folder / f"tpu/worker{index}/revsum-jax/self_test.json"
        assert json.loads(tested.read_text()) == [*job, "--self-test"]


def test_no_job_starts_if_one_worker_fails_its_self_test(cloud):
    cloud("create")
    cloud("setup")
    (cloud.folder / "tpu/worker1/broken").touch()
    output = cloud("run", "--", *TRAINING, status=1)
    assert "no job was started" in output
    assert "is billed until" in output
    assert not list(cloud.folder.glob("tpu/*/revsum-jax/job.log"))


@pytest.mark.parametrize(
    ("refused", "advice"),
    [
        ("print-access-token", "gcloud auth login"),
        ("accelerator-types", "can't have a v5litepod-16 in us-west4-a"),
        ("versions", "has no image"),
    ],
)
def test_nothing_is_created_in_a_project_that_is_not_ready(cloud, refused, advice):
    (cloud.folder / "refused").write_text(refused)
    assert advice in cloud("create", status=2)
    assert "create" not in cloud.take_verbs()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("training", "message"),
    [
        (["--config.train.batch_size=100"], "doesn't divide among 16 devices"),
        (["--config.data.path=gs://bucket/absent.json"], "The job needs gs://bucket/absent.json"),
    ],
)
def test_nothing_is_created_for_a_job_that_would_fail(cloud, training, message):
    cloud.env["PYTHON"] = sys.executable
    (cloud.folder / "refused").write_text("gs://bucket/absent.json")
    assert message in cloud("start", "--", *TRAINING, *training, status=2)
    assert "create" not in cloud.take_verbs()


@pytest.mark.parametrize(
    ("training", "message"),
    [
        (["--config.train.batchsize=64"], "Did you mean train.batch_size"),
        (["--config.model.heads=3"], "must divide"),
        (["--config", "marc"], "downloads no reviews"),
        (["--config", "tests/tiny.py"], "won't have tests/tiny.py"),
        (["--config.data.path=README.md"], "won't have README.md"),
        (["--workdir", "runs/movies"], "need a --workdir on gs://"),
    ],
)
def test_arguments_that_no_worker_could_follow_are_refused(training, message):
    with pytest.raises(UserError, match=message):
        places_needed("v5litepod-16", [*TRAINING, *training])


@pytest.mark.parametrize(("kind", "devices"), [("v3-32", 32), ("v4-32", 16), ("v6e-64", 64)])
def test_the_batch_must_divide_among_the_types_devices(kind, devices):
    training = [*TRAINING, "--config", "configs/toys.py", "--teacher", "gs://other/teacher"]
    places = places_needed(kind, [*training, f"--config.train.batch_size={devices}"])
    assert places == ["gs://bucket", "gs://other/teacher"]
    with pytest.raises(UserError, match=f"among {devices} devices"):
        places_needed(kind, [*training, f"--config.train.batch_size={devices // 2}"])


def test_a_dry_run_prints_the_very_commands_and_runs_none(cloud):
    commands = [["create"], ["run", "--", *TRAINING, *AWKWARD], ["logs"], ["delete"]]
    printed = [word for command in commands for word in shlex.split(cloud("--dry-run", *command))]
    assert "scp" in cloud("setup", "--dry-run")
    assert cloud.take_calls() == []
    assert not list(cloud.folder.glob(".*"))

    install(cloud.folder, "gcloud", GCLOUD.partition("flags =")[0])
    for command in commands:
        cloud(*command)
    assert printed == [word for call in cloud.take_calls() for word in ("gcloud", *call)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["launch"], "Commands"),
        (["run"], "Give the training arguments"),
        (["run", "--config", "movies"], "go after --"),
        (["create", "--zone"], "--zone needs a value"),
        (["create", "--zone="], "Name a zone"),
        (["create", "--name", "a b"], "A TPU's name"),
        (["resume"], "No run was started"),
    ],
)
def test_mistakes_are_explained_before_gcloud_is_called(cloud, arguments, message):
    assert message in cloud(*arguments, status=2)
    assert cloud.take_calls() == []


@pytest.mark.parametrize(("status", "requeued"), [(0, False), (1, False), (143, True)])
def test_slurm_requeues_only_a_job_that_saved_before_its_time_limit(tmp_path, status, requeued):
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    install(tmp_path, "srun", f"{echo}; sys.exit({status})")
    install(tmp_path, "scontrol", echo)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    env["SLURM_CPUS_PER_TASK"] = "4"
    command = ["launch/slurm.sh", *AWKWARD]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    srun, *scontrol = map(json.loads, done.stdout.splitlines())
    assert srun[-len(AWKWARD) :] == AWKWARD
    assert srun.index("--cpus-per-task=4") < srun.index("launch/train.py")
    assert "--config.cluster.kind=slurm" in srun
    assert (done.returncode, scontrol) == (status, [["requeue", "7"]] * requeued)
