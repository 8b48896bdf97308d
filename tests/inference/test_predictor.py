import json
import shutil

import jax
import numpy as np
import pytest
import sentencepiece

import revsum_jax
from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.inference import files, inputs
from revsum_jax.inference.legibility import Reader
from revsum_jax.kernels.cpu import library
from revsum_jax.reading.records import Review
from revsum_jax.runs.checkpoints import Checkpoints
from revsum_jax.tokens.vocabulary import learn_subwords
from tests import equations
from tests.support import amazon_rows, random_batch, saved_trees, tiny_config, write_rows


@pytest.fixture(scope="module")
def predictor(trained_run):
    return revsum_jax.load(trained_run)


def test_predictions_are_the_equations_on_the_best_checkpoint(predictor, trained_run):
    with Checkpoints(trained_run / "checkpoints") as checkpoints:
        params = jax.tree.map(
            np.float64, saved_trees(trained_run, checkpoints.step_to_use())["params"]
        )
    pieces = sentencepiece.SentencePieceProcessor(
        model_file=str(trained_run / "vocabulary" / "sentencepiece.model")
    )
    reviews = [
        "The sound is superb. Happy with it overall.",
        "The fit is poor.",
        "Nothing special.",
    ]
    summaries = ["Love it", "So-so", ""]
    for prediction, *texts in zip(
        predictor.predict(reviews, summaries), reviews, summaries, strict=True
    ):
        expected = equations.probabilities(params, tiny_config().model, *pieces.encode(texts))
        np.testing.assert_allclose(prediction["probabilities"], expected, atol=0.02)
        assert prediction["rating"] == expected.argmax() + 1


def test_a_result_is_the_same_alone_and_among_others(predictor):
    rows = amazon_rows(150, seed=5)
    reviews, summaries = ([row[name] for row in rows] for name in ("reviewText", "summary"))
    together = predictor.predict(reviews, summaries)
    for index in (0, 77, 149):
        assert predictor.predict([reviews[index]], [summaries[index]]) == [together[index]]


@pytest.mark.parametrize("lstm", ["native", "scan"])
def test_nothing_compiles_after_the_first_call(trained_run, lstm, caplog, monkeypatch):
    if lstm == "scan":
        monkeypatch.setattr(library, "unavailable_because", lambda: "this test has hidden them")
    fresh = revsum_jax.load(trained_run, batch_size=3)
    with jax.log_compiles():
        fresh.predict(["good"])
        assert caplog.text.count("Compiling jit(forward)") == {"native": 1, "scan": 2}[lstm]
        caplog.clear()
        for words in (0, 5, 25, 500):
            fresh.predict(["good " * words])
    assert "Compiling" not in caplog.text


def test_weights_are_laid_out_once_and_not_on_each_call(predictor):
    run = predictor.run
    program = jax.make_jaxpr(run.compiled("predict"))(random_batch([3], [2]))
    assert str(program).count("revsum_lstm_forward") == 2
    assert "revsum_lstm_panels" not in str(program)


def test_a_run_predicts_on_this_machines_best_whatever_it_trained_on(
    predictor, trained_run, tmp_path
):
    run = shutil.copytree(trained_run, tmp_path / "run")
    stored = json.loads((run / "run.json").read_text())
    runtime = stored["config"]["runtime"]
    other = {"float32": "bfloat16", "bfloat16": "float32"}[runtime["precision"]]
    runtime.update(lstm="scan", precision=other)
    (run / "run.json").write_text(json.dumps(stored))
    moved = revsum_jax.load(run)
    assert moved.run.model.compute.is_native
    assert moved.predict(["The fit is poor."]) == predictor.predict(["The fit is poor."])


def test_prediction_cleans_text_as_training_does(predictor):
    dirty, tidy = predictor.predict(["The fit<br />is &#34;poor&#34;", 'The fit is "poor"'])
    assert dirty == tidy


def test_a_review_or_a_summary_alone_gets_a_rating(predictor):
    reviews = ["I want my money back.", None, "Ужасный чайник", "It broke \U0001f620\ud83d"]
    predictions = predictor.predict(reviews, [None, "Waste of money", "Waste of money", None])
    assert [each["rating"] <= 2 for each in predictions] == [True] * 4
    assert predictions[1] == predictions[2]
    assert predictor.predict([]) == []


@pytest.mark.parametrize(
    ("text", "reason"),
    [(text, "no_text") for text in (None, "", " <br /> \0")]
    + [
        (text, "unreadable_text")
        for text in ("Мой iPad сломался", "很好用", "\U0001f600!", "...", "12", "N/A")
    ],
)
def test_nothing_to_read_gets_no_rating(predictor, text, reason):
    nothing = {"rating": None, "expected_rating": None, "probabilities": None, "reason": reason}
    assert predictor.predict([text], [text]) == [nothing]


def test_legibility_follows_the_vocabulary():
    reviews = [Review("Отличный чайник, всем советую \U0001f44d", "")] * 9
    reader = Reader(learn_subwords(reviews, DataConfig(vocab_size=300)))
    texts = ["Плохой чайник", "\U0001f44d", "\U0001f44e", "A bad kettle"]
    assert reader.legible(texts) == [True, True, False, False]


def test_evaluation_counts_the_rows_that_get_no_rating(predictor, tmp_path):
    rows = [{"text": text, "stars": 5} for text in ("Superb", "Отлично", "Хорошо")]
    scores = files.evaluate_ratings(predictor, write_rows(tmp_path / "a.json", rows))
    assert (scores["count"], scores["skipped"]) == (1, {"unreadable_text": 2})
    with pytest.raises(UserError, match="can rate none"):
        files.evaluate_ratings(predictor, write_rows(tmp_path / "b.json", rows[1:]))


def test_a_long_review_is_marked_and_its_end_is_read(predictor):
    praise, update = "The sound is superb. " * 100, "It broke. I want my money back. " * 4
    whole, updated, short = predictor.predict([praise, praise + update, update])
    assert updated["expected_rating"] < whole["expected_rating"] - 1
    assert (whole["truncated"], updated["truncated"], "truncated" in short) == (True, True, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["one text"], "list of texts"),
        ([["a", "b"], ["a"]], "2 reviews but 1 summaries"),
        ([["a", 5]], r"reviews\[1\] must be text"),
    ],
)
def test_wrong_arguments_are_explained(predictor, arguments, message):
    with pytest.raises(UserError, match=message):
        predictor.predict(*arguments)


def test_a_file_is_predicted_chunk_by_chunk_up_to_a_broken_line(predictor, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK_REVIEWS", 4)
    rows = amazon_rows(10)
    expected = predictor.predict([r["reviewText"] for r in rows], [r["summary"] for r in rows])
    path = write_rows(tmp_path / "a.json", [*rows, "{", rows[0]])
    stream = predictor.stream(files.every_record(path))
    assert [next(stream)[1] for _ in rows] == expected
    with pytest.raises(UserError, match="line 11: invalid_json"):
        next(stream)


def test_a_moved_run_needs_no_cache(predictor, trained_run, tmp_path, empty_cache):
    moved = shutil.copytree(trained_run, tmp_path / "some where" / "else")
    assert revsum_jax.load(moved).predict(["Nothing"]) == predictor.predict(["Nothing"])
    assert not empty_cache.exists()


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("run.json", "not a run folder"),
        ("checkpoints", "no checkpoint"),
        ("vocabulary/sentencepiece.model", "vocabulary .* is damaged"),
    ],
)
def test_an_incomplete_run_is_explained(trained_run, tmp_path, lost, message):
    run = shutil.copytree(trained_run, tmp_path / "run")
    (run / lost).rename(tmp_path / "lost")
    with pytest.raises(UserError, match=message):
        revsum_jax.load(run)
