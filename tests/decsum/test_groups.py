import collections

import numpy as np
import pytest

from revsum_jax.config import Config, DataConfig
from revsum_jax.corpus.group_sources import open_group_source
from revsum_jax.errors import UserError
from revsum_jax.reading.groups import Group, read_groups
from revsum_jax.reading.products import read_products
from revsum_jax.reading.records import Review
from revsum_jax.tasks.forecasting import ForecastingTask
from revsum_jax.tasks.task import Outputs
from tests.decsum.support import yelp_rows
from tests.support import write_rows


def test_reviews_go_by_date_then_id_then_line(tmp_path, caplog):
    def row(text, date, **others):
        return {"business_id": "z", "text": text, "stars": 4, "date": date, **others}

    rows = [
        row("undated", None),
        row("third", "2020-01-02", review_id="b"),
        {"asin": "a", "reviewText": "late", "overall": 1, "unixReviewTime": 1_000_000_000},
        row("second", "2020-01-02 00:00:00", review_id="a"),
        row("", "2020-01-02T00:30:00+01:00"),
        row("unrated", "2020-01-03", stars=None),
        row("unreadable", "last spring"),
        row("nobody's", "2020-01-01", business_id=None),
        {"asin": "a", "reviewText": "early", "overall": 2, "unixReviewTime": 999_999_999},
    ]
    path = write_rows(tmp_path / "reviews.json", rows)
    assert list(read_groups(path, 4)) == [
        Group("z", ["", "second", "third", "undated"], [4] * 4),
        Group("a", ["early", "late"], [2, 1]),
    ]
    assert "1 invalid_date (first at line 7); 1 missing_product" in caplog.text
    product, _ = read_products(path, DataConfig(), needs_dates=False)
    assert product.reviews == ["", "second", "third", "unrated", "undated", "unreadable"]
    assert product.ratings == [4] * 5


def test_a_file_without_ids_says_which_fields_would_do(tmp_path):
    path = write_rows(tmp_path / "reviews.json", [{"review": "Fine.", "rating": 4}])
    with pytest.raises(UserError, match="needs a business_id, asin"):
        list(read_groups(path, 4))


def test_ambiguous_dates_are_refused_with_a_form_that_works(tmp_path):
    rows = [{"business_id": "a", "text": "Fine.", "stars": 4, "date": "01/02/2020"}]
    path = write_rows(tmp_path / "reviews.json", rows)
    with pytest.raises(UserError, match=r"invalid_date.*as in 2020-01-31"):
        list(read_groups(path, 4))
    with pytest.raises(UserError, match=r"invalid_date.*as in 2020-01-31"):
        list(read_products(path, DataConfig(), needs_dates=True))


@pytest.fixture
def yelp(tmp_path):
    rows = [row for row in yelp_rows(28, 6) if row["review_id"] != "r0"]  # b0 has too few.
    kinds = {"b1": "Bars, Restaurant Supplies", "b2": None, "b3": ["Restaurants"]}
    businesses = [
        {"business_id": f"b{n}", "categories": kinds.get(f"b{n}", "Thai, Restaurants")}
        for n in range(28)
    ]
    write_rows(tmp_path / "yelp_academic_dataset_business.json", businesses)
    path = write_rows(tmp_path / "yelp_academic_dataset_review.json", rows)
    return {"path": path, "first_reviews": 2, "future_reviews": 6}, rows


@pytest.mark.parametrize("joined", [False, True])
def test_restaurants_are_split_whole_and_held_out_ones_show_only_their_first_reviews(yelp, joined):
    settings, rows = yelp
    source = open_group_source(DataConfig(**settings, join_reviews=joined))
    splits, read = source.group_splits(), list(source.read())
    assert set(splits) == {f"b{n}" for n in range(3, 28)}
    assert collections.Counter(splits.values()) == {"train": 16, "dev": 4, "test": 5}
    for name, split in splits.items():
        own = sorted((r for r in rows if r["business_id"] == name), key=lambda r: r["date"])
        texts, stars = [r["text"] for r in own], [r["stars"] for r in own]
        if joined:
            texts, stars = [" ".join(texts[:2])], [np.mean(stars)]
        elif split != "train":
            texts, stars = texts[:2], [np.mean(stars)] * 2
        given = [(where, review) for where, review in read if review.product == name]
        assert [(where, review.review) for where, review in given] == [(split, t) for t in texts]
        targets = [np.dot(review.rating_shares, range(1, 6)) for _, review in given]
        assert targets == pytest.approx(stars)


def test_too_few_groups_and_a_missing_file_say_what_to_do(yelp):
    with pytest.raises(
        UserError, match=r"Only 0 .* select hub:stars.* --config\.data\.future_reviews"
    ):
        list(open_group_source(DataConfig(path=yelp[0]["path"])).read())
    with pytest.raises(UserError, match=r"pass --config\.data\.path=yelp"):
        open_group_source(DataConfig(dataset="yelp"))


def test_the_calibration_is_the_least_squares_line_through_group_means():
    rng = np.random.RandomState(0)
    shares, outputs = rng.dirichlet(np.ones(5), 7), rng.uniform(1, 5, (7, 3))
    stars = rng.randint(1, 6, (7, 3))
    reviews = [Review("x", "", n, str(g), tuple(shares[g])) for g in range(7) for n in stars[g]]
    future, task = shares @ np.arange(1, 6), ForecastingTask(Config())
    slope, intercept = np.polyfit(outputs.mean(axis=1), future, 1)
    dev = Outputs(outputs.ravel(), reviews, None)
    line = {"slope": slope, "intercept": intercept, "constant": future.mean()}
    assert task.calibrate(dev) == pytest.approx(line)
    scores = task.scores(dev, line)
    errors = intercept + slope * outputs.mean(axis=1) - future
    assert (scores["mse"], scores["constant_mse"]) == pytest.approx((errors.var(), future.var()))
