import json
import shutil

import numpy as np
import pandas as pd
import pytest
import scipy

import revsum_jax
from revsum_jax.corpus.arrays import encode_split
from revsum_jax.corpus.plan import predict_split
from revsum_jax.errors import UserError
from revsum_jax.inference.inputs import as_records
from revsum_jax.jobs import default_workdir
from revsum_jax.reading.fingerprints import fingerprint
from revsum_jax.study.saved import load_studies
from revsum_jax.training import recipe
from tests.stars.checkpoint import save_star_checkpoint
from tests.support import distinct_rows, saved_steps, saved_trees, tiny_config, train, write_rows


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def results_of(run):
    return json.loads((run / "results.json").read_text())


def test_a_small_file_is_scored_on_every_row_beside_the_baselines(adapted, hub, revsum):
    rows, tested = (
        lines_of(adapted / "reviews.jsonl"),
        lines_of(adapted / "run/test_predictions.jsonl"),
    )
    assert [line["row"] for line in tested] == [1, 2, 4, *range(6, 301)]
    truth = np.array([rows[line["row"] - 1]["overall"] for line in tested])
    assert [line["true_rating"] for line in tested] == truth.tolist()
    assert {line["fold"] for line in tested} == set(range(1, 11))

    results = results_of(adapted / "run")
    assert (results["corpus"]["reviews"], results["test"]["count"]) == (298, 298)
    assert results["test"]["accuracy"] == np.mean([line["rating"] for line in tested] == truth)
    as_it_is = map(json.loads, revsum("predict", hub, adapted / "reviews.jsonl").splitlines())
    ratings = np.array([line["rating"] for line in as_it_is])[[line["row"] - 1 for line in tested]]
    assert results["baselines"]["unadapted"]["accuracy"] == np.mean(ratings == truth)
    assert results["test"]["accuracy"] > np.mean(ratings == truth) + 0.1
    assert 0.6 < results["baselines"]["tf_idf"]["accuracy"] < 0.99

    again = ["train", adapted / "reviews.jsonl", "--start-from", hub, "--workdir", adapted / "run"]
    again[-1] = shutil.copytree(adapted / "run", adapted / "again", dirs_exist_ok=True)
    table = [line.split()[0] for line in revsum(*again).splitlines()[2:6]]
    assert table == ["test", "hub", "TF-IDF", "always"]
    assert results_of(adapted / "again") == results


def test_the_schedule_reaches_the_penalised_optimum(adapted):
    run = revsum_jax.load(adapted / "run").run
    rows = [row for row in lines_of(adapted / "reviews.jsonl") if row["overall"]]
    records = as_records(*([row[key] for row in rows] for key in ("reviewText", "summary")))
    pairs = zip(records, rows, strict=True)
    learned = {each: row["overall"] for each, row in pairs if fingerprint(each) in run.learned}
    split = encode_split(run.vocabulary, list(learned))
    encodings = predict_split(run.compiled("encode"), split, run.shapes).astype(float)
    labels = np.array(list(learned.values()), int) - 1
    reach = np.array([0.2] * 5 + [0.5 / 4] * 16)
    inputs = (encodings - encodings.mean(0)) / np.maximum(encodings.std(0), 0.05) * reach
    inputs = np.column_stack([np.full(len(inputs), 2), inputs])

    def loss(kernel):
        logits = encodings[:, :5] + inputs @ kernel.reshape(-1, 4) @ np.triu(np.ones((5, 5)))[1:]
        logs = scipy.special.log_softmax(logits, axis=1)
        return np.square(kernel).sum() / 2 - logs[np.arange(len(labels)), labels].sum()

    best = scipy.optimize.minimize(loss, np.zeros(inputs.shape[1] * 4)).fun
    ours = loss(np.array(run.variables["params"]["adapter"]["kernel"]))
    assert best <= ours < 1.01 * best < 0.9 * loss(np.zeros(inputs.shape[1] * 4))


def test_no_review_is_scored_by_a_model_that_learned_its_rating(adapted, hub, tmp_path):
    rows, before = (
        lines_of(adapted / "reviews.jsonl"),
        lines_of(adapted / "run/test_predictions.jsonl"),
    )
    for line in before:
        if line["fold"] == 1:
            rows[line["row"] - 1]["overall"] = 1 + line["true_rating"] % 5
    revsum_jax.train(
        write_rows(tmp_path / "moved.jsonl", rows), start_from=hub, workdir=tmp_path / "run"
    )
    after = lines_of(tmp_path / "run" / "test_predictions.jsonl")

    def order(lines, fold):  # Of the five ratings, which no temperature changes.
        rows = [line["probabilities"] for line in lines if line["fold"] == fold]
        return np.argsort(rows, axis=1)[:, -3:].tolist()

    assert order(after, 1) == order(before, 1)
    assert order(after, 2) != order(before, 2)


def test_a_larger_file_has_a_test_split_and_resumes_without_the_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe, "SMALL_FILE", 200)
    hub, rows = save_star_checkpoint(tmp_path / "bert"), distinct_rows(300)
    path = write_rows(tmp_path / "reviews.jsonl", rows)
    whole = revsum_jax.train(path, start_from=hub, workdir=tmp_path / "whole")
    assert (whole["split"], whole["train_reviews"], whole["test"]["count"]) == ("random", 240, 30)
    run = tmp_path / "run"
    revsum_jax.train(path, start_from=hub, workdir=run, overrides={"train.max_steps": 70})
    shutil.rmtree(tmp_path / "bert")
    revsum_jax.train(path, start_from=hub, workdir=run)
    ours, theirs = (saved_trees(x, saved_steps(x)[-1])["params"] for x in (run, tmp_path / "whole"))
    assert list(ours) == ["adapter"]
    np.testing.assert_array_equal(ours["adapter"]["kernel"], theirs["adapter"]["kernel"])

    tested = lines_of(run / "test_predictions.jsonl")
    texts = ([rows[x["row"] - 1][key] for x in tested] for key in ("reviewText", "summary"))
    predicted = [x["probabilities"] for x in revsum_jax.load(run).predict(*texts)]
    np.testing.assert_allclose(predicted, [x["probabilities"] for x in tested], atol=1e-5)

    with pytest.raises(UserError, match="gives other train reviews"):
        revsum_jax.train(
            write_rows(tmp_path / "reviews.jsonl", rows[9:]), start_from=hub, workdir=run
        )
    (run / "frozen.safetensors").write_bytes(
        (run / "frozen.safetensors").read_bytes()[:-4] + b"oops"
    )
    with pytest.raises(UserError, match="damaged"):
        revsum_jax.load(run)


@pytest.mark.parametrize("frozen", [True, False])
def test_an_export_is_fine_tuned_and_scored_on_the_new_reviews(adapted, revsum, tmp_path, frozen):
    revsum("export", adapted / "run", tmp_path / "out")
    rows = distinct_rows(400)
    path = write_rows(tmp_path / "more.jsonl", rows)
    settings = {"model.freeze_encoder": frozen, "runtime.devices": 1, "data.buckets": ()}
    results = revsum_jax.train(
        path, start_from=tmp_path / "out", workdir=tmp_path / "run", overrides=settings
    )
    old, new = (
        revsum_jax.load(x).run.variables["params"] for x in (adapted / "run", results["run"])
    )
    np.testing.assert_array_equal(new["adapter"]["anchor"], old["adapter"]["kernel"])
    assert np.array_equal(new["pooler"]["kernel"], old["pooler"]["kernel"]) == frozen
    if frozen:
        unseen = revsum_jax.evaluate(adapted / "run", path)
        assert results["test"]["count"] == unseen["count"] == 400 - 269
        assert results["baselines"]["unadapted"]["accuracy"] == unseen["accuracy"]
        assert results["baselines"]["unadapted"]["name"] == "earlier run"


def test_columns_and_tables_give_what_their_file_gives(adapted, hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.read_json(adapted / "reviews.jsonl", lines=True).set_index(np.arange(300)[::-1])
    assert frame.overall.isna().any()
    results = revsum_jax.train(frame.reviewText, frame.overall, frame.summary, start_from=hub)
    assert results["test"] == results_of(adapted / "run")["test"]
    assert results["run"].startswith("runs/reviews-")

    frame.loc[[7, 8], "summary"], frame.loc[9, "reviewText"] = np.nan, pd.NA
    frame.to_csv("reviews.csv")
    model, expected = revsum_jax.load(hub), revsum_jax.evaluate(hub, "reviews.csv")
    assert expected["skipped"] == {"missing_rating": 1, "missing_review": 1}
    assert revsum_jax.evaluate(model, frame) == expected
    columns = frame.reviewText.convert_dtypes(), frame.overall.to_numpy(), list(frame.summary)
    assert revsum_jax.evaluate(model, *columns) == expected
    assert (
        revsum_jax.evaluate(model, columns[0], 2 * columns[1], columns[2], rating_scale="2-10")
        == expected
    )
    missing = model.predict([np.nan, pd.NA, "Superb"], np.full(3, np.nan, np.float32))
    assert [each.get("reason") for each in missing] == ["no_text", "no_text", None]
    assert model.predict(pd.Series(["Superb", 10])) == model.predict(["Superb", "10"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"],), "with their ratings"),
        (("one review", [5]), "a path or a table alone"),
        ((["a", "b"], [5]), "2 for review, 1 for rating"),
        ((["good"] * 30, [9] * 30), "ratings in the data run from 9"),
        ((["good"] * 3, [5] * 3), "at least 10 rows"),
        (("-",), "needs a file"),
        ((), "Name a FILE"),
    ],
)
def test_bad_input_is_refused_before_any_download(arguments, message, tmp_path):
    with pytest.raises(UserError, match=message):
        revsum_jax.train(*arguments, workdir=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_file_of_one_rating_trains_without_becoming_certain(hub, tmp_path):
    texts = [row["reviewText"] for row in distinct_rows(12)]
    results = revsum_jax.train(texts, [5] * 12, start_from=hub, workdir=tmp_path)
    assert results["baselines"]["tf_idf"]["accuracy"] == 1
    assert revsum_jax.load(tmp_path).temperature > 0.7


def test_the_baseline_of_a_fine_tuned_run_learns_from_the_old_reviews_too(adapted, tmp_path):
    results = revsum_jax.train(
        adapted / "reviews.jsonl", start_from=adapted / "run", workdir=tmp_path
    )
    first = results_of(adapted / "run")["baselines"]["tf_idf"]["accuracy"]
    assert results["test"]["count"] == 29
    assert results["baselines"]["tf_idf"]["accuracy"] > first - 0.15


def test_an_export_withholds_a_folder_that_is_named_like_a_hub_model(tmp_path, monkeypatch, revsum):
    (tmp_path / "secret").mkdir()
    save_star_checkpoint(tmp_path / "secret" / "merger")
    monkeypatch.chdir(tmp_path)
    revsum_jax.train(pd.DataFrame(distinct_rows(20)), start_from="hub:secret/merger", workdir="run")
    shutil.rmtree("secret")
    revsum("export", "run", "out")
    assert not [x for x in (tmp_path / "out").rglob("*.*") if b"merger" in x.read_bytes()]


@pytest.mark.parametrize(
    ("file", "config", "name"),
    [
        ("a/shop.2024.csv.gz", None, "shop.2024"),
        ("Reviews 01.03.XLSX", "configs/marc.py", "Reviews_01.03_marc"),
        ("*.csv", None, "reviews"),
        (None, "music", "music"),
        (None, "configs/lr=3e-4 (b).py", "lr=3e-4 (b)"),
    ],
)
def test_a_run_is_named_after_its_file_and_its_config(file, config, name):
    assert default_workdir(file, config).parts == ("runs", name)


def test_a_bilstm_needs_its_config_to_be_fine_tuned(trained_run, adapted, refusal):
    path = adapted / "reviews.jsonl"
    assert "without --config" in refusal("train", path, "--start-from", trained_run)


def test_a_report_scores_a_cross_validated_run_on_anothers_test_rows(adapted, tmp_path):
    train(tiny_config({"data.path": str(adapted / "reviews.jsonl")}), tmp_path / "bilstm")
    rows = {line["row"] for line in lines_of(tmp_path / "bilstm" / "test_predictions.jsonl")}
    shared = [x for x in lines_of(adapted / "run" / "test_predictions.jsonl") if x["row"] in rows]
    both, alone = load_studies([tmp_path / "bilstm", adapted / "run"])
    assert (len(both.classifiers), len(alone.classifiers)) == (2, 1)
    expected = np.mean([line["rating"] == line["true_rating"] for line in shared])
    assert both.entry("stars").mean("accuracy") == pytest.approx(expected)
