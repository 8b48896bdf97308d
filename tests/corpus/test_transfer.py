import collections

from revsum_jax.config import DataConfig, TeacherConfig
from revsum_jax.corpus.sources import open_source
from revsum_jax.corpus.transfer import Augmenter, with_transfer_text
from revsum_jax.reading.records import Review
from tests.support import write_rows


def test_a_copy_is_unrated_and_borrows_only_from_neighbouring_ratings():
    reviews = [Review(f"a{n}, b{n}. c{n}", f"s{n}", n) for n in range(1, 6)]
    augment = Augmenter(reviews, seed=0)
    copies = [augment(reviews[1]) for _ in range(300)]
    assert all(copy.review and not copy.rating for copy in copies)
    assert {copy.summary for copy in copies} == {"s1", "s2", "s3"}
    assert {word[1] for copy in copies for word in copy.review.split()} == set("123")
    assert len(set(copies)) > 100


def test_short_copies_are_short_and_favour_a_rare_rating():
    happy = [Review(f"Good {n}, " + "very " * 40 + "good.", "Yes", 5) for n in range(99)]
    augment = Augmenter([*happy, Review("Bad, " + "awfully " * 40 + "bad.", "No", 1)], seed=0)
    copies = [augment.short_copy() for _ in range(2000)]
    assert max(len(copy.review.split()) for copy in copies) == 30
    assert 0.22 < sum("awfully" in copy.review for copy in copies) / 2000 < 0.29
    assert 0.36 < sum(not copy.summary for copy in copies) / 2000 < 0.44
    assert not any(copy.rating or {"very", "awfully"} <= {*copy.review.split()} for copy in copies)


def test_only_training_grows_and_no_held_out_text_enters_it(tmp_path):
    rows = [{"review": f"r{n}", "summary": f"s{n}", "rating": n % 5 + 1} for n in range(100)]
    rated = open_source(DataConfig(path=write_rows(tmp_path / "rated.json", rows)))
    extra = [{"review": "u0"}, {"review": "u1", "rating": 5}, {"summary": "skipped"}]
    path = write_rows(tmp_path / "unlabelled.json", extra)
    teacher = TeacherConfig(unlabelled_path=path, augmented_copies=2)
    source = with_transfer_text(rated, teacher, DataConfig())

    before, after = list(rated.read()), list(source.read())
    assert after == list(source.read())
    assert [(split, review) for split, review in after if review.rating] == before
    counts = collections.Counter(split for split, _ in after)
    assert counts == {"train": 82, "augmented": 2 * 82, "dev": 10, "test": 10}

    def training_words(pairs):
        trained = ("train", "augmented")
        texts = (f"{each.review} {each.summary}" for split, each in pairs if split in trained)
        return {word for text in texts for word in text.split()}

    assert training_words(after) == training_words(before) | {"u0", "u1"}
