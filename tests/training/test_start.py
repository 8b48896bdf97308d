import json

import chex
import numpy as np
import pytest
import safetensors.numpy
import tokenizers
from sklearn.decomposition import PCA

from revsum_jax.errors import UserError
from revsum_jax.tokens.hub_vectors import with_hub_vectors
from revsum_jax.tokens.vocabulary import Vocabulary
from tests.support import amazon_rows, saved_trees, tiny_config, train, write_rows

PIECES = ["[UNK]", "[CLS]", "[SEP]", "superb", "awful", "work", "ing", "##ing", ".", "##."]
TABLE = np.random.default_rng(0).normal(size=(len(PIECES), 12)).astype(np.float32)
STANDING_STILL = {"optimizer.learning_rate": 1e-12, "train.max_steps": 1, "data.buckets": ()}


@pytest.fixture
def checkpoint(tmp_path):
    """As much of a BERT as its token vectors need."""
    folder = tmp_path / "bert"
    folder.mkdir()
    ids = {piece: n for n, piece in enumerate(PIECES)}
    tokenizer = tokenizers.BertWordPieceTokenizer(ids)
    tokenizer.save(str(folder / "tokenizer.json"))
    sizes = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers")
    sizes += ("num_attention_heads", "max_position_embeddings", "type_vocab_size")
    config = dict.fromkeys(sizes, 12) | {"model_type": "bert"}
    (folder / "config.json").write_text(json.dumps(config))
    tensors = {"bert.embeddings.word_embeddings.weight": TABLE}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return str(folder)


def test_vectors_are_the_principal_components_of_their_pieces_means(checkpoint):
    spellings = {" Superb": [3], " working": [5, 7], " ing": [6], "ing": [7], ".": [8]}
    table = with_hub_vectors(np.ones((6, 3), np.float32), ["", *spellings], checkpoint)
    expected = PCA(3).fit_transform([TABLE[ids].mean(axis=0) for ids in spellings.values()])
    np.testing.assert_array_equal(table[0], 1)
    signs = np.sign(table[1] * expected[0])  # A component's sign is arbitrary.
    np.testing.assert_allclose(table[1:] * signs, 0.3 * expected / expected.std(), atol=1e-4)

    with pytest.raises(UserError, match=r"Lower model\.embedding_size"):
        with_hub_vectors(np.ones((6, 13), np.float32), ["", *spellings], checkpoint)


@pytest.mark.slow
def test_a_run_starts_with_the_checkpoints_vectors(checkpoint, tmp_path):
    run = tmp_path / "run"
    train(tiny_config(STANDING_STILL | {"model.embeddings_from": checkpoint}), run)
    table = saved_trees(run, 1)["params"]["embedding"]["table"]
    words = Vocabulary.load(run / "vocabulary").tokenizer.encode(["superb", "awful", "the"])
    superb, awful, unknown = (table[n] for [n] in words)
    # At full width the projection is a rotation, so distances keep their ratios.
    norm = np.linalg.norm
    expected = norm(TABLE[3] - TABLE[4]) / norm(TABLE[3] - TABLE[0])
    assert norm(superb - awful) / norm(superb - unknown) == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_a_run_starts_with_anothers_best_weights_and_tokenizer(trained_run, tmp_path):
    settings = {
        "train.start_from": str(trained_run),
        "data.path": write_rows(tmp_path / "other.json", amazon_rows(200, seed=5)),
        "data.max_review_words": 64,
        "optimizer.average_steps": 5,
    }
    run = tmp_path / "run"
    train(tiny_config(STANDING_STILL | settings), run)
    best_step = json.loads((trained_run / "results.json").read_text())["best_step"]
    chex.assert_trees_all_close(
        saved_trees(run, 1)["params"], saved_trees(trained_run, best_step)["params"], atol=1e-9
    )
    ours, theirs = (Vocabulary.load(folder / "vocabulary") for folder in (run, trained_run))
    assert ours.tokenizer.serialized == theirs.tokenizer.serialized
    assert ours.review_limit == 2 * theirs.review_limit


def test_another_structure_is_refused_with_the_flags_that_match_it(trained_run, tmp_path):
    unread = {"model.attention_rows": 9}
    config = tiny_config({"train.start_from": str(trained_run), "model.hidden_size": 16} | unread)
    with pytest.raises(UserError, match=r"Pass --config\.model\.hidden_size=8\."):
        train(config, tmp_path)
