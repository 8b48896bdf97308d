import json

import jax
import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from revsum_jax.batch import Batch, Tokens
from revsum_jax.cli import main
from revsum_jax.decsum.decision import open_decision
from revsum_jax.reading.text import split_sentences
from tests.decsum.checkpoints import add_sentence_modules, save_checkpoint
from tests.decsum.support import yelp_rows
from tests.support import tiny_config, train, write_rows

ROWS = yelp_rows(100, 8)
ONE_SHAPE = {"data.buckets": "", "model.dropout": 0, "optimizer.decay_epochs": None}
ONE_SHAPE |= {"train.eval_every": 1000, "train.checkpoint_every": 1000, "train.batch_size": 16}


@pytest.fixture
def revsum(capsys):
    def run(*arguments, status=0):
        capsys.readouterr()
        assert main(list(map(str, arguments))) == status
        out, err = capsys.readouterr()
        return err if status else [json.loads(line) for line in out.splitlines()]

    return run


def test_select_takes_a_function_and_keeps_review_text_as_text(revsum, tmp_path):
    (tmp_path / "mine.py").write_text("def score(texts): return [t.count('!') for t in texts]")
    attack = "Try <script>alert(1)</script> today!"
    rows = [{"asin": "<b>", "reviewText": f"{attack} It is plain enough."}, {"asin": "empty"}]
    path, page = write_rows(tmp_path / "new.json", rows), tmp_path / "page.html"
    command = ["decsum", "select", f"{tmp_path}/mine.py:score", path, "--gamma", 0]
    command += ["--objective", "paper"]
    first, second = revsum(*command, "--sentences", 1, "--html", page)
    assert (first["id"], first["sentences"], first["prediction_summary"]) == ("<b>", [attack], 1)
    assert (second["id"], second["prediction_summary"]) == ("empty", None)
    html = page.read_text(encoding="utf-8")
    assert "<mark>Try &lt;script&gt;" in html
    assert "<script" not in html
    assert "<b>" not in html
    assert "mine.py:NAME" in revsum("decsum", "select", tmp_path / "mine.py", path, status=1)
    assert "needs a run" in revsum(*command, "--method", "attention", status=1)
    assert "needs --extractor" in revsum(*command, "--method", "presumm", status=1)


def check_completeness(decision, text):
    """Integrated gradients sum to the change from the baseline."""
    [parts] = decision.integrated_gradients([text])
    run, zero = decision.run, np.zeros(1, np.int32)
    ids = np.array(run.vocabulary.tokenizer.encode([text]))
    batch = Batch(*[Tokens(ids, zero + ids.size)] * 2, zero, zero)
    predict = jax.jit(
        lambda presence: run.model.apply(run.variables, batch, presence, method="predict")[0]
    )
    change = float(predict(np.ones(ids.shape)) - predict(np.zeros(ids.shape)))
    assert abs(change) > 0.1
    assert parts.sum() == pytest.approx(change, rel=0.02)


@pytest.mark.slow
def test_a_regressor_from_training_to_the_comparison(revsum, tmp_path):
    path, run, encoder = write_rows(tmp_path / "y.json", ROWS), tmp_path / "run", tmp_path / "bert"
    settings = {"model.name": "bilstm_regressor", "data.path": path, "train.max_steps": 200}
    settings |= {"data.first_reviews": 3, "data.future_reviews": 8, "data.max_review_words": 64}
    results = train(tiny_config(ONE_SHAPE | settings | {"data.pipeline": "tf_data"}), run)["test"]
    assert results["mse"] < 0.3 * results["constant_mse"]
    assert results["review_correlation"] > 0.75

    save_checkpoint(encoder, "bert")
    add_sentence_modules(encoder)
    settings = {"model.name": "extractor", "model.pretrained": str(encoder)}
    settings |= {"train.max_steps": 150, "optimizer.learning_rate": 3e-3, "data.max_tokens": 40}
    extractor = train(tiny_config(ONE_SHAPE | settings), tmp_path / "extractor")["test"]
    assert extractor["rouge_l"] > extractor["lead"]["rouge_l"]

    flags = [run, path, "--words", 15, "--sentence-model", encoder]
    flags += ["--objective", "paper", "--first-reviews", 3]
    more = ["--extractor", tmp_path / "extractor", "--ablation", "--json"]
    [scores] = revsum("decsum", "evaluate", *flags, *more)
    assert scores["left_out"] == {"trained_on": 80, "too_few_reviews": 0, "nothing_fits": 0}
    assert scores["full_text_mse"] == pytest.approx(results["mse"], rel=1e-4)
    methods = scores["methods"]
    assert len(methods) == 6 + 6
    for name in ("random", "lead", "integrated_gradients", "attention", "presumm"):
        assert methods["decsum"]["mse_full"] < methods[name]["mse_full"]
        assert 8 < methods[name]["words"] <= 15

    # The table's row, worked out again from what `select` prints.
    splits, decision = json.loads((run / "groups.json").read_text()), open_decision(run)
    measures = []
    for line in revsum("decsum", "select", *flags):
        own = sorted((r for r in ROWS if r["business_id"] == line["id"]), key=lambda r: r["date"])
        if splits[line["id"]] == "test":
            sentences = [each for row in own[:3] for each in split_sentences(row["text"])]
            truth, summary = np.mean([row["stars"] for row in own]), line["prediction_summary"]
            distance = wasserstein_distance(line["scores"], decision(sentences))
            errors = (summary - line["prediction_full"]) ** 2, (summary - truth) ** 2
            measures.append([*errors, distance])
    shown = [methods["decsum"][key] for key in ("mse_full", "mse_truth", "wasserstein")]
    assert shown == pytest.approx(np.mean(measures, axis=0), rel=1e-3)

    assert decision.error == pytest.approx(
        json.loads((run / "results.json").read_text())["dev"]["mse"] ** 0.5
    )
    check_completeness(decision, "It broke on the first day. The fit is awful.")
    refusal = revsum("predict", run, path, status=1)
    assert "is a bilstm_regressor model for `revsum decsum`, and gives no ratings" in refusal


@pytest.mark.slow
def test_a_longformer_learns_from_joined_reviews_and_needs_its_checkpoint_only_to_start(tmp_path):
    save_checkpoint(tmp_path / "bert", "bert")
    settings = {"model.name": "longformer", "model.pretrained": str(tmp_path / "bert")}
    settings |= {"model.attention_window": 16, "data.max_tokens": 64, "data.join_reviews": True}
    settings |= {"data.first_reviews": 3, "data.future_reviews": 4, "runtime.devices": 2}
    settings |= {"optimizer.learning_rate": 5e-3, "model.dropout": 0.05}
    settings["data.path"] = write_rows(tmp_path / "y.json", yelp_rows(600, 4))
    train(tiny_config(ONE_SHAPE | settings), tmp_path / "run")
    (tmp_path / "bert").rename(tmp_path / "gone")
    results = train(tiny_config(ONE_SHAPE | settings | {"train.max_steps": 300}), tmp_path / "run")
    assert results["test"]["mse"] < 0.5 * results["test"]["constant_mse"]
    check_completeness(open_decision(tmp_path / "run"), "I love everything about it. Superb.")
