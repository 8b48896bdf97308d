"""Copies of a review never cross a split."""

import random

import pytest

from revsum_jax.config import DataConfig, TeacherConfig
from revsum_jax.corpus.sources import open_source
from revsum_jax.corpus.transfer import with_transfer_text
from revsum_jax.reading.fingerprints import STOCK_PHRASE, Learned, fingerprint
from revsum_jax.reading.groups import read_groups
from revsum_jax.reading.inspection import describe_file
from revsum_jax.reading.records import Review
from tests.support import distinct_rows, write_rows


def by_split(source):
    splits = {"train": [], "dev": [], "test": [], "repeat": []}
    for split, review in source.read():
        splits[split].append(review.review)
    return splits


def texts(rows):
    return [row["reviewText"] for row in rows]


def retyped(row):
    return row | {"reviewText": row["reviewText"].upper().replace(". ", "."), "summary": "Other"}


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (("It leaks at the lid.", "Bad"), ("it LEAKS at the lid .", ""), True),
        (("It leaks at the lid.", ""), ("It leaks at the top.", ""), False),
        (("Bad", "The lid leaks from day one"), ("bad", "the lid leaks from day one"), True),
        (("Bad", "The lid leaks from day one"), ("Bad", "The cord is far too short"), False),
        (("第二天支架就断了一根而且很重", ""), ("第二天支架就断了一根而且很重", "差"), True),
    ],
)
def test_what_makes_a_copy(first, second, same):
    assert (fingerprint(Review(*first)) == fingerprint(Review(*second))) == same


@pytest.mark.parametrize("text", ["Great app", "I love this app!", "很好用", "👍"])
def test_a_stock_phrase_is_no_copy(text):
    own = fingerprint(Review(text, "Five Stars"))
    assert own == STOCK_PHRASE
    assert own not in Learned.of([own, 2**64 - 1])


def test_stored_fingerprints_keep_their_values():
    """Runs hold these. Changing them needs a new format."""
    # From `printf 'itleaksatthelid.' | b2sum -l 64`.
    assert fingerprint(Review("It leaks at the lid.", "")) == 0x3B5302EDBFB5F5BA


def test_a_file_with_repeats_splits_as_the_file_without_them(tmp_path):
    rows = distinct_rows(100) + [{"reviewText": "Great app", "overall": 5}] * 20
    rng, repeated = random.Random(0), []
    for count, row in enumerate(rows, 1):
        repeated += [row, *map(retyped, rng.choices(rows[: min(count, 100)], k=3))]
    paths = write_rows(tmp_path / "a.json", rows), write_rows(tmp_path / "b.json", repeated)
    clean, scraped = (by_split(open_source(DataConfig(path=path))) for path in paths)
    assert len(scraped["repeat"]) == describe_file(paths[1])["repeats"] == 360
    assert scraped | {"repeat": []} == clean
    assert [len(each) for each in clean.values()] == [96, 12, 12, 0]


def test_with_given_files_the_training_copies_go(tmp_path):
    rows = distinct_rows(30)
    parts = {"path": [*map(retyped, rows[5:15]), *rows[20:], rows[20]], "dev_path": rows[:10]}
    parts["test_path"] = rows[10:20]
    paths = {name: write_rows(tmp_path / name, own) for name, own in parts.items()}
    splits = by_split(open_source(DataConfig(**paths)))
    assert splits["dev"] + splits["test"] + splits["train"] == texts(rows)
    assert len(splits["repeat"]) == 11


def test_with_the_papers_split_the_training_copies_go(tmp_path):
    rows = distinct_rows(2010)
    path = write_rows(tmp_path / "a.json", [*rows, rows[0], rows[1500], rows[2005]])
    splits = by_split(open_source(DataConfig(path=path, split="paper")))
    assert splits["dev"] + splits["test"] + splits["train"] == texts(rows)


def test_unlabelled_text_brings_no_held_out_review_in(tmp_path):
    rows = distinct_rows(60)
    options = DataConfig(path=write_rows(tmp_path / "rated.json", rows[:50]))
    teacher = TeacherConfig(run="any", unlabelled_path=write_rows(tmp_path / "all.json", rows))
    rated = open_source(options)
    splits = by_split(with_transfer_text(rated, teacher, options))
    assert splits["train"] == by_split(rated)["train"] + texts(rows[50:])


def test_a_mostly_unrated_file_holds_out_a_tenth_of_its_reviews(tmp_path):
    rows = [
        row if n % 50 == 0 else row | {"overall": None} for n, row in enumerate(distinct_rows(1000))
    ]
    splits = by_split(open_source(DataConfig(path=write_rows(tmp_path / "a.json", rows))))
    assert [len(each) for each in splits.values()] == [16, 2, 2, 0]


def test_a_groups_first_reviews_are_not_its_own_future(tmp_path):
    rows = distinct_rows(3)
    path = write_rows(tmp_path / "a.json", rows[:2] * 3 + rows[2:])
    [group] = read_groups(path, 3)
    assert (group.reviews, group.repeats) == (texts(rows), 4)
