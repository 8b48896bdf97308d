import json
from pathlib import Path

import pytest

import revsum_jax
from revsum_jax.cli import main
from revsum_jax.config import load_config
from revsum_jax.errors import UserError
from revsum_jax.study.sweep import Selection, plan_sweep
from revsum_jax.tasks.registry import MODELS
from tests.support import TINY, amazon_rows, logged, tiny_config, train, write_rows

# One shape to compile, and enough room and steps for a decoder to start reading the review.
ONE_BUCKET = {
    "data.buckets": "",
    "model.dropout": 0,
    "model.embedding_size": 24,
    "model.hidden_size": 24,
    "optimizer.decay_epochs": None,
    "optimizer.max_gradient_norm": 1.0,
    "train.max_steps": 200,
    "train.eval_every": 200,
    "train.checkpoint_every": 200,
}
FLAGS = [f"--config.{name}={value}" for name, value in ONE_BUCKET.items()]


def planned(selection, config="movies"):
    runs = plan_sweep(load_config(config), "out", selection)
    return {Path(run.workdir).name: run.config for run in runs}


def test_the_whole_study_has_every_model_and_table_4_after_its_summarizer():
    runs = planned(Selection())
    left_out = set(MODELS) - {config.model.name for config in runs.values()}
    pretrained = {"longformer", "extractor", "encoder", "encoder_centric", "stars"}
    assert left_out == {"bilstm_regressor", *pretrained}
    assert len(runs) == 16 + 2 + 1 + 6
    assert runs["coattn_concat_2layers-seed0"].model.layers == 2
    *_, summarizer = list(runs)[:-6]
    assert {Path(c.data.summarizer).name for c in list(runs.values())[-6:]} == {summarizer}
    assert runs[summarizer].model.coverage_after_epochs == 7.5
    without_glove = {c.model.name for c in runs.values() if not c.data.vectors}
    assert without_glove == {"hssc", "sahssc", "pointer_generator"}


def test_named_models_take_real_summaries_unless_asked():
    assert list(planned(Selection(["hssc"], [1, 2]))) == ["hssc-seed1", "hssc-seed2"]
    runs = planned(Selection(["joint_pool"], [1], ["generated"], "mine"))
    assert {name: config.data.summarizer for name, config in runs.items()} == {
        "joint_pool-generated-seed1": "mine"
    }
    with pytest.raises(UserError, match="--models takes review_centric"):
        planned(Selection(["bert"]))


def test_a_decoder_is_refused_glove_before_any_download(tmp_path):
    with pytest.raises(UserError, match=r"data\.vectors=none"):
        train(load_config("movies", {"model.name": "hssc"}), tmp_path)


@pytest.mark.slow
def test_a_sweep_with_generated_summaries_from_start_to_use(tmp_path, capsys):
    def revsum(*arguments, status=0):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        return err if status else [json.loads(line) for line in out.splitlines()]

    def sweep(*flags, status=0):
        command = ["sweep", "--config", TINY, *FLAGS, "--workdir", tmp_path, "--json"]
        return revsum(*command, "--models", "separate_pool", *flags, status=status)

    # A run that was cut short goes on; a finished one is left alone.
    sweep("--config.train.max_steps=20")
    [outcome] = sweep("--summaries", "real", "generated")
    real, summarizer, generated = outcome["runs"]
    assert [line["step"] for line in logged(Path(real["run"]), "dev")] == [20, 200]
    [again] = sweep("--summaries", "real", "generated")
    assert again["runs"] == [run | {"skipped": True} for run in outcome["runs"]]
    assert "model.hidden_size was 24" in sweep("--config.model.hidden_size=8", status=1)
    assert "separate_pool, generated" in Path(outcome["report"]).read_text(encoding="utf-8")

    assert summarizer["test"]["rouge_l"] > 2 * summarizer["test"]["lead"]["rouge_l"]
    assert summarizer["test"]["distinct_share"] > 0.002
    assert real["test"]["accuracy"] > generated["test"]["accuracy"] > 0.6

    # The commands repeat what the runs scored on test, whatever the file says the summaries are.
    rows = amazon_rows(2000)[1000:]
    test_file = write_rows(tmp_path / "test.json", rows)
    assert revsum("evaluate", summarizer["run"], test_file, "--json") == [
        summarizer["test"] | {"skipped": {}}
    ]
    replacing = ["--summarizer", summarizer["run"], "--replace-summaries", "--json"]
    [scores] = revsum("evaluate", generated["run"], test_file, *replacing)
    assert scores["confusion"] == generated["test"]["confusion"]

    review = rows[0]["reviewText"]
    few = write_rows(tmp_path / "few.json", [{"review": review}, rows[0], {"summary": "Love it"}])
    first, second, third = (row["summary"] for row in revsum("summarize", summarizer["run"], few))
    assert first == second != third == ""
    assert revsum_jax.load_summarizer(summarizer["run"]).summarize([review, None]) == [first, ""]
    filled, *kept = revsum("predict", real["run"], few, "--summarizer", summarizer["run"])
    assert kept == revsum("predict", real["run"], few)[1:]
    [as_if_given] = revsum_jax.load(real["run"]).predict([review], [first])
    assert filled == as_if_given | {"generated_summary": first}

    assert "gives no ratings" in revsum("predict", summarizer["run"], few, status=1)
    assert "writes no summaries" in revsum("summarize", real["run"], few, status=1)
    [explained] = revsum("explain", real["run"], few, "--json")
    pooled = explained["explanations"][0]
    assert pooled["attention"] == []
    assert [part["text"] for part in pooled["effects"]["review"]] == review.split()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hssc", "sahssc", "joint_hardattn"])
def test_a_model_learns_on_two_devices_and_explains_itself(name, tmp_path, capsys):
    settings = {"model.name": name, "runtime.devices": 2}
    assert train(tiny_config(ONE_BUCKET | settings), tmp_path)["test"]["accuracy"] > 0.6
    flags = ["--review", "I love everything about it.", "--summary", "Love it", "--json"]
    assert main(["explain", str(tmp_path), *flags]) == 0
    [explanation] = json.loads(capsys.readouterr().out)["explanations"]
    for heat_map in explanation["attention"]:
        assert len(heat_map["words"]) == {"review": 5, "summary": 2, "joint": 7}[heat_map["text"]]
        assert sum(heat_map["weights"]) == pytest.approx(1, abs=1e-5)
