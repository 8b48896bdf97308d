import hashlib
import http.server
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np
import pytest

import revsum_jax
from revsum_jax.corpus import synthetic
from revsum_jax.kernels.cpu import library
from revsum_jax.pretrained.star_models import DEFAULT_CHECKPOINT
from revsum_jax.reading.records import Review
from tests.stars.checkpoint import POSITIONS, save_star_checkpoint
from tests.support import distinct_rows, tiny_config, train, user_environment, write_rows

TEXTS = ["I LOVE everything about it, olé!", "It broke [SEP] on the first day.", "It is okay."]
SUMMARIES = ["Superb", None, "Mixed feelings"]
COMMIT = "c0ffee" + "0" * 34


def probabilities(run, texts=TEXTS, summaries=SUMMARIES):
    return np.array([x["probabilities"] for x in revsum_jax.load(run).predict(texts, summaries)])


def save_random_classifier(folder, family):
    """With only the lists of tokens, as older checkpoints have."""
    import tokenizers
    import torch
    import transformers

    texts = [each.review for each in synthetic.reviews(300, 0)]
    if family == "bert":
        tokenizer = tokenizers.BertWordPieceTokenizer()
        tokenizer.train_from_iterator(texts, 300, show_progress=False)
    else:
        tokenizer, special = tokenizers.ByteLevelBPETokenizer(), ["<s>", "<pad>", "</s>", "<unk>"]
        tokenizer.train_from_iterator(texts, 400, show_progress=False, special_tokens=special)
    sizes = {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 3, "num_labels": 5}
    sizes |= {"num_attention_heads": 2, "vocab_size": tokenizer.get_vocab_size() + 1}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, max_position_embeddings=66, **sizes)
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    tokenizer.save_model(str(folder))


@pytest.mark.slow
@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_it_rates_as_transformers_does(tmp_path, monkeypatch, family, native):
    import transformers

    save_random_classifier(tmp_path, family)
    texts = [TEXTS[0], *(each.review for each in synthetic.reviews(8, 1))]
    titles = [None, *["Great value"] * 4, *[None] * 4]
    joined = [f"{title or ''} {text}".strip() for title, text in zip(titles, texts, strict=True)]
    theirs = transformers.pipeline("text-classification", str(tmp_path), top_k=None, device="cpu")
    if family == "roberta":  # Its tokens hold the space before a word, and the review's has none.
        joined = [text.replace("value ", "value") for text in joined]
    fitting = [len(theirs.tokenizer.encode(text)) <= 64 for text in joined]
    assert sum(fitting) > 5
    answers = theirs([text for text, fits in zip(joined, fitting, strict=True) if fits])
    expected = [[x["score"] for x in sorted(row, key=lambda x: x["label"])] for row in answers]
    if not native:
        monkeypatch.setattr(library, "unavailable_because", lambda: "this test says so")
    model = revsum_jax.load(f"hub:{tmp_path}")
    assert model.run.model.compute.native_encoder == native
    actual = np.array([x["probabilities"] for x in model.predict(texts, titles)])[fitting]
    rounded = "amx" in model.run.arithmetic or "bfloat16" in model.run.arithmetic
    np.testing.assert_allclose(actual, expected, atol=2e-2 if rounded else 5e-4)


def test_the_outputs_go_by_their_labels(hub, tmp_path):
    labels = ["Very Positive", "Positive", "Neutral", "Negative", "Very Negative"]
    backwards = save_star_checkpoint(tmp_path, id2label=dict(enumerate(labels)))
    assert probabilities(hub).argmax(axis=1)[0] > probabilities(hub).argmax(axis=1)[1]
    np.testing.assert_allclose(probabilities(backwards), probabilities(hub)[:, ::-1], atol=1e-6)


@pytest.mark.parametrize("labels", [["NEGATIVE", "POSITIVE"], ["art", "b", "c", "d", "sport"], []])
def test_another_kind_of_model_is_refused(tmp_path, refusal, labels):
    name = save_star_checkpoint(tmp_path, id2label=dict(enumerate(labels)))
    assert "not a five-star classifier" in refusal("predict", name, "--review", "Fine.")


def test_a_text_too_long_with_its_summary_loses_its_middle(hub):
    room = POSITIONS - 2
    words = ["love"] * (room // 2 - 3) + ["broke"] * 3 + ["okay"] * (room // 2)
    model = revsum_jax.load(hub)
    [alone], [titled] = (model.predict([" ".join(words)], [x]) for x in (None, "it is superb"))
    [cut] = model.predict([" ".join(["it is superb", *(x for x in words if x != "broke")])])
    assert "truncated" not in alone
    assert titled == cut | {"truncated": True}


def test_it_is_scored_taught_from_and_exported_like_a_run(hub, revsum, tmp_path):
    rows = distinct_rows(200)
    path = write_rows(tmp_path / "reviews.jsonl", rows)
    answers = probabilities(hub, *([row[key] for row in rows] for key in ("reviewText", "summary")))
    right = answers.argmax(axis=1) + 1 == [row["overall"] for row in rows]
    scores = json.loads(revsum("evaluate", hub, path, "--json"))
    assert (scores["accuracy"], "unchecked" in scores) == (right.mean(), False)

    train(tiny_config({"data.path": path, "teacher.run": hub}), tmp_path / "student")
    taught = np.exp(np.load(tmp_path / "student" / "targets.npy")[:, 0].astype(float))
    assert len(taught) == 160
    assert abs(taught[:, None] - answers).max(axis=2).min(axis=1).max() < 5e-3
    weights = Path(hub.removeprefix("hub:"), "model.safetensors")
    revisions = json.loads((tmp_path / "student" / "run.json").read_text())["revisions"]
    assert [*revisions.values()] == [f"sha256:{hashlib.sha256(weights.read_bytes()).hexdigest()}"]

    revsum("export", hub, tmp_path / "out", "--jax-export")
    np.testing.assert_array_equal(probabilities(tmp_path / "out"), probabilities(hub))
    assert str(weights.parent) not in (tmp_path / "out" / "run.json").read_text()
    program = jax.export.deserialize(bytearray((tmp_path / "out" / "model.jaxexport").read_bytes()))
    vocabulary = revsum_jax.load(hub).run.vocabulary
    [review], [title] = vocabulary.encode([Review(TEXTS[0], SUMMARIES[0])])
    arrays = [review], [len(review)], [title + [0] * (vocabulary.summary_limit - 1)], [1]
    np.testing.assert_allclose(
        program.call(*map(np.int32, arrays))[0], probabilities(hub)[0], atol=3e-2
    )


class StandInHub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        file = self.server.folder / self.path.rpartition("/")[2]
        card = json.dumps({"id": DEFAULT_CHECKPOINT, "cardData": {"license": "mit"}}).encode()
        content = card if "/api/" in self.path else file.read_bytes() if file.is_file() else b""
        self.send_response(200 if content else 404)
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(content).hexdigest()}
        headers["Content-Length"] = len(content)
        if not content and file.name != "tokenizer.json":  # A mirror gives no such code.
            headers["X-Error-Code"] = "EntryNotFound"
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *arguments):
        pass


@pytest.mark.slow
def test_the_first_use_says_what_it_downloads_and_a_run_needs_the_hub_no_more(hub, tmp_path):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), StandInHub)
    server.folder, server.requests = Path(hub.removeprefix("hub:")), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = user_environment(
        HF_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
        HF_HUB_CACHE=str(tmp_path / "downloads"),
        REVSUM_CACHE=str(tmp_path / "cache"),
    )
    without_torch = "import sys; from revsum_jax.cli import main; status = main(); "
    without_torch += "sys.exit(status or 'torch' in sys.modules)"

    def run(*arguments):
        command = [sys.executable, "-c", without_torch, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    write_rows(tmp_path / "shop.jsonl", distinct_rows(40))
    try:
        first = run("predict", "hub:stars", "--review", TEXTS[0])
        asked = len(server.requests)
        trained = run("train", "shop.jsonl")
    finally:
        server.shutdown()
        server.server_close()
    assert first.returncode == trained.returncode == 0, first.stderr + trained.stderr
    assert f"Downloading {DEFAULT_CHECKPOINT} " in first.stderr
    assert "0 MB, licence MIT" in first.stderr
    assert len(server.requests) == asked
    assert "This will take about a minute." in trained.stderr
    manifest = json.loads((tmp_path / "runs" / "shop" / "run.json").read_text())
    assert manifest["revisions"] == {DEFAULT_CHECKPOINT: COMMIT}

    for folder in ("downloads", "cache"):
        shutil.rmtree(tmp_path / folder)
    assert run("export", "runs/shop", "out").returncode == 0
    assert COMMIT in (tmp_path / "out" / "README.md").read_text()
    assert run("train", "shop.jsonl").stdout == trained.stdout
    offline = run("predict", "hub:stars", "--review", TEXTS[0])
    assert offline.returncode == 1
    assert all(way in offline.stderr for way in ("hf download", "hub:DIR", "--config music"))
    assert "Traceback" not in offline.stderr
