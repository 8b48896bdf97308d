import dataclasses
import random
import shutil
import zipfile

import numpy as np
import pytest
from etils import epath

from revsum_jax.config import DataConfig
from revsum_jax.corpus import mirror
from revsum_jax.corpus import prepared as corpus_module
from revsum_jax.corpus.prepared import fetch_corpus, prepare_corpus, prepare_vocabulary
from revsum_jax.corpus.sources import open_source
from revsum_jax.errors import UserError
from revsum_jax.reading.records import Review
from revsum_jax.tasks.registry import task_for
from revsum_jax.tokens.vectors import read_vectors
from revsum_jax.tokens.vocabulary import Vocabulary, learn_subwords, learn_words, reservoir_sample
from tests.support import (
    amazon_rows,
    distinct_rows,
    numbered_vocabulary,
    tiny_config,
    write_glove,
    write_rows,
)


def prepare(**settings):
    config = DataConfig(**{"vocab_size": 600} | settings)
    source = open_source(config)
    return prepare_corpus(source, prepare_vocabulary(source, config))


def numbered_file(path, count, blank=()):
    texts = ("" if index in blank else str(index) for index in range(count))
    return write_rows(path, [{"reviewText": text, "overall": 3} for text in texts])


def numbers_by_split(**settings):
    splits = {"train": [], "dev": [], "test": []}
    for split, review in open_source(DataConfig(**settings)).read():
        splits[split].append(int(review.review))
    return splits


def test_the_papers_split_counts_rows_before_any_is_skipped(tmp_path):
    path = numbered_file(tmp_path / "reviews.json", 2010, blank={0, 1500})
    assert numbers_by_split(path=path, split="paper") == {
        "dev": list(range(1, 1000)),
        "test": [*range(1000, 1500), *range(1501, 2000)],
        "train": list(range(2000, 2010)),
    }


def test_the_random_split_is_a_seeded_partition(tmp_path):
    path = numbered_file(tmp_path / "reviews.json", 500)
    splits = numbers_by_split(path=path)
    assert [len(rows) for rows in splits.values()] == [400, 50, 50]
    assert sorted(row for rows in splits.values() for row in rows) == list(range(500))
    assert 170 < np.mean(splits["dev"]) < 330
    assert splits == numbers_by_split(path=path) != numbers_by_split(path=path, split_seed=1)


@pytest.mark.parametrize(
    ("count", "split", "message"), [(2000, "paper", "split=random"), (9, "random", "at least 10")]
)
def test_a_file_too_small_for_its_split(tmp_path, count, split, message):
    with pytest.raises(UserError, match=message):
        prepare(path=numbered_file(tmp_path / "reviews.json", count), split=split)


def test_arrays_hold_each_reviews_tokens_across_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_module, "_CHUNK_REVIEWS", 7)
    rows = [row | {"summary": ""} if i % 3 else row for i, row in enumerate(distinct_rows(49))]
    path = write_rows(tmp_path / "reviews.json", rows)
    other = numbered_file(tmp_path / "other.json", 1)
    corpus = prepare(path=path, dev_path=other, test_path=other, max_review_words=10)
    split, vocabulary = corpus.splits["train"], corpus.vocabulary
    for texts, field, limit in (
        (split.review, "reviewText", vocabulary.review_limit),
        (split.summary, "summary", vocabulary.summary_limit),
    ):
        spans = zip(texts.starts, texts.starts + texts.lengths, strict=True)
        expected = vocabulary.tokenizer.encode([row[field] for row in rows])
        assert [texts.tokens[a:b].tolist() for a, b in spans] == [ids[:limit] for ids in expected]
    assert split.labels.tolist() == [row["overall"] - 1 for row in rows]


def test_sentencepiece_learns_from_the_training_split_alone(tmp_path):
    training = write_rows(tmp_path / "train.json", amazon_rows(100))
    other = write_rows(
        tmp_path / "other.json", [{"reviewText": "zyzzyva " * 50, "overall": 1}] * 99
    )
    tokenizers = [
        prepare(path=training, dev_path=path, test_path=path).vocabulary.tokenizer
        for path in (numbered_file(tmp_path / "numbers.json", 9), other)
    ]
    assert tokenizers[0].serialized == tokenizers[1].serialized


def test_the_cache_goes_by_content_and_settings(tmp_path, empty_cache):
    path = write_rows(tmp_path / "reviews.json", amazon_rows(100))
    first = prepare(path=path)

    config = DataConfig(path=write_rows(tmp_path / "copy.json", amazon_rows(100)), vocab_size=600)
    unreadable = open_source(config)._replace(read=None)
    cached = prepare_corpus(unreadable, prepare_vocabulary(unreadable, config))
    assert cached.digests == first.digests

    for change in ({"vocab_size": 500}, {"max_review_words": 5}, {"lowercase": False}):
        assert prepare(path=path, **change).digests != first.digests
    write_rows(tmp_path / "reviews.json", amazon_rows(100, seed=1))
    assert prepare(path=path).digests != first.digests


@pytest.mark.parametrize(
    "name", ["train.labels", "dev.jsonl", "sentencepiece.model", ".checksums.json"]
)
def test_a_damaged_cache_is_built_again(tmp_path, empty_cache, name):
    path = write_rows(tmp_path / "reviews.json", amazon_rows(100))
    prepare(path=path)
    file = next(empty_cache.rglob(name))
    content = file.read_bytes()
    file.write_bytes(bytes(len(content) // 2) + content[len(content) // 2 :])
    prepare(path=path)
    assert sorted(file.read_bytes()) == sorted(content)


def test_a_damaged_mirror_is_not_trained_on(tmp_path, empty_cache):
    path = write_rows(tmp_path / "reviews.json", amazon_rows(100))
    first, copy = prepare(path=path), epath.Path(tmp_path / "mirror")
    mirror.publish(first.folder, copy)
    labels = first.splits["train"].labels
    (copy / "train.labels").write_bytes(bytes(labels.nbytes))
    shutil.rmtree(empty_cache)
    with pytest.raises(UserError, match="damaged"):
        fetch_corpus(first.identity, first.vocabulary, copy)
    again = prepare_corpus(open_source(DataConfig(path=path)), first.vocabulary, copy)
    np.testing.assert_array_equal(again.splits["train"].labels, labels)


@pytest.mark.parametrize(("ends", "ids"), [(False, [1, 2, 3, 4, 5]), (True, [1, 2, 3, 8, 9])])
def test_a_long_review_loses_its_end_or_its_middle(tmp_path, ends, ids):
    dataclasses.replace(numbered_vocabulary(review_limit=5), reads_ends=ends).save(tmp_path)
    reviews = [Review("1 2 3 4 5 6 7 8 9", ""), Review("1 2 3 4 5", "")]
    assert Vocabulary.load(tmp_path).encode(reviews)[0] == [ids, [1, 2, 3, 4, 5]]


def test_a_truncated_archive_leaves_no_cache(tmp_path, empty_cache):
    path = tmp_path / "reviews.json.gz"
    write_rows(path, amazon_rows(3000))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match="truncated"):
        prepare(path=str(path), split="paper")
    assert [entry for entry in empty_cache.glob("*/*") if entry.is_dir()] == []


def test_limits_in_pieces_cover_the_limits_in_words():
    rng = random.Random(0)
    lexicon = ["".join(rng.choices("abcdefgh", k=rng.randint(2, 6))) for _ in range(3000)]
    texts = [" ".join(rng.choices(lexicon, k=256)) for _ in range(40)]
    reviews = [Review(text, " ".join(text.split()[:16])) for text in texts]
    vocabulary = learn_subwords(reviews, DataConfig(vocab_size=600))
    pieces = [len(ids) for ids in vocabulary.tokenizer.encode(texts)]
    assert 1.5 * 256 < max(pieces) <= vocabulary.review_limit < 1.2 * max(pieces)
    titles = vocabulary.tokenizer.encode([review.summary for review in reviews])
    assert np.mean([len(ids) <= vocabulary.summary_limit for ids in titles]) > 0.8


def test_the_sample_of_a_sorted_stream_is_even():
    counts = np.bincount(np.array(reservoir_sample(range(50_000), 2000)) // 10_000)
    assert abs(counts - 400).max() < 70


@pytest.mark.parametrize("zipped", [False, True])
def test_glove_tokens_may_have_spaces(tmp_path, zipped):
    path = tmp_path / "glove.txt"
    vectors = write_glove(path, [". . .", "at name@example.com", "at", ".", "1 2", "café", "no"])
    if zipped:
        with zipfile.ZipFile(tmp_path / "glove.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(path, "glove.txt")
        path = tmp_path / "glove.zip"
    found = read_vectors(path, {"at", ".", "1", "café", "absent"})
    assert {w: v.tolist() for w, v in found.items()} == {
        word: vectors[word].tolist() for word in ("at", ".", "café")
    }


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("cut.txt", "a 1 2\nb 3 4\nc 5", "line 3: expected a word and 2"),
        ("nan.txt", "a 1 nan", "line 1"),
        ("empty.txt", "", "not a GloVe file"),
        ("glove.zip", "a 1 2", "damaged"),
    ],
)
def test_a_bad_vectors_file_is_explained(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(UserError, match=message):
        read_vectors(tmp_path / name, {"a", "c"})


def test_whole_words_are_cased_and_unknown_ones_dropped(tmp_path):
    vectors = write_glove(tmp_path / "glove.txt", ["unused", "Good", "good", "!"])
    reviews = [Review("good good grommet!", "Good")]
    learn_words(reviews, DataConfig(), tmp_path / "glove.txt").save(tmp_path / "saved")
    vocabulary = Vocabulary.load(tmp_path / "saved")
    assert vocabulary.coverage == {"tokens": 4 / 5, "words": 3 / 4}
    [ids], _ = vocabulary.encode([Review("Good grommet good", "")])
    np.testing.assert_array_equal(vocabulary.vectors[ids], [vectors["Good"], vectors["good"]])
    short = dataclasses.replace(vocabulary, review_limit=1)
    assert short.encode([Review("Good grommet good", "")])[0] == [ids[:1]]
    assert vocabulary.encode([Review("grommet", "Good")]) == ([ids[:1]], [ids[:1]])


@pytest.mark.parametrize("frozen", [True, False])
def test_a_frozen_table_also_keeps_common_words_that_training_lacks(tmp_path, frozen):
    write_glove(tmp_path / "glove.txt", ["splendid", "the"])
    settings = {"data.vectors": str(tmp_path / "glove.txt"), "model.freeze_vectors": frozen}
    config = tiny_config(settings)
    vocabulary = task_for(config).new_vocabulary(open_source(config.data))
    assert vocabulary.tokenizer.encode(["splendid the"]) == ([[1, 2]] if frozen else [[1]])
