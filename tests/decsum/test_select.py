"""`decsum select` on anyone's file, with any rating model."""

import csv
import json
import re

import numpy as np
import pytest

import revsum_jax
from revsum_jax.decsum.decision import open_decision
from revsum_jax.decsum.methods import Methods
from revsum_jax.decsum.selector import Selector
from revsum_jax.decsum.sentence_vectors import word_vectors
from revsum_jax.decsum.settings import Settings
from tests.decsum.support import yelp_rows
from tests.stars.checkpoint import save_star_checkpoint
from tests.support import write_rows

PRAISE, COMPLAINT = "The kettle boils fast.", "The flimsy lid broke."


@pytest.fixture
def select(revsum, tmp_path):
    (tmp_path / "f.py").write_text("from tests.decsum.support import mean_sentiment")

    def run(rows, *flags, decision=f"{tmp_path}/f.py:mean_sentiment"):
        with (tmp_path / "kettles.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
        out = revsum("decsum", "select", decision, tmp_path / "kettles.csv", "--gamma", 0, *flags)
        return [json.loads(line) for line in out.splitlines()]

    return run


@pytest.mark.parametrize("kind", ["run", "export", "hub"])
def test_a_classifier_decides_by_its_expected_rating(revsum, select, trained_run, tmp_path, kind):
    model = trained_run if kind == "run" else tmp_path / kind
    if kind == "export":
        revsum("export", trained_run, model)
    elif kind == "hub":
        save_star_checkpoint(model)
        model = f"hub:{model}"
    texts = [row["text"] for row in yelp_rows(1, 5)]
    [line] = select([{"text": text} for text in texts], "--words", 20, decision=model)

    def stars(each):
        return [x["expected_rating"] for x in revsum_jax.load(model).predict(each)]

    *scores, whole = stars([*line["sentences"], " ".join(line["sentences"])])
    assert line["prediction_full"] == pytest.approx(np.mean(stars(texts)), abs=1e-3)
    assert [*line["scores"], line["prediction_summary"]] == pytest.approx(
        [*scores, whole], abs=1e-3
    )
    assert open_decision(model).sample == (100 if kind == "hub" else None)


def test_no_rating_of_a_run_lies_outside_the_scale(trained_run):
    decision = open_decision(trained_run)
    decision._intercept, decision._slope = -12, 5  # As a regressor's calibration might.
    selector = Selector(Methods(decision, word_vectors), Settings())
    lines = selector.select([["I love everything about it."], ["It broke on the first day."]])
    shown = [[*x["scores"], x["prediction_full"], x["prediction_summary"]] for x in lines]
    assert shown == [[5] * 3, [1] * 3]


def test_a_file_that_names_no_product_is_about_one_and_any_dates_will_do(select):
    rows = [
        {"text": f"Kettle {n} boils fast.", "stars": 4 + n % 2, "date": "3 May"} for n in range(30)
    ]
    [line] = select(rows)
    assert (line["id"], line["stars"], line["reviews_read"]) == ("kettles.csv", 4.5, 30)


def test_first_reviews_are_the_oldest(select):
    rows = [
        {"text": f"Kettle {n} boils fast.", "date": f"2020-01-{n:02}"} for n in range(30, 0, -1)
    ]
    [line] = select(rows, "--first-reviews", 1)
    assert line["sentences"] == ["Kettle 1 boils fast."]
    assert (line["reviews_read"], line["reviews_total"]) == (1, 30)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"asin": "AAABBB", "product_title": "xxxyyy"}, [("A", "x"), ("B", "y")]),
        ({"Product Name": "xxxyyy"}, [("x", None), ("y", None)]),
        ({"hotel_id": "AAABBB", "name": "xxxyyy"}, [("A", "x"), ("B", "y")]),
        ({"asin": "AAABBB", "name": "uvwxyz"}, [("A", None), ("B", None)]),
        ({"place": "uvwxyz"}, [("kettles.csv", None)]),
    ],
)
def test_a_product_has_its_name_and_never_a_reviewer_s(select, columns, expected):
    rows = [{"text": PRAISE} | {key: own[n] for key, own in columns.items()} for n in range(6)]
    assert [(line["id"], line.get("name")) for line in select(rows)] == expected


def test_a_business_is_named_from_yelp_s_own_file(select, tmp_path):
    names = write_rows(tmp_path / "b.json", [{"business_id": "a", "name": "Café & Co"}])
    [line] = select([{"business_id": "a", "text": PRAISE}], "--business-path", names)
    assert line["name"] == "Café & Co"


def test_stars_on_another_scale_are_left_out_until_it_is_named(select):
    rows = [{"text": PRAISE, "rating": rating} for rating in (1, 10, 10, 10)]
    assert "stars" not in select(rows)[0]
    assert select(rows, "--rating-scale", "1-10")[0]["stars"] == 4


def test_the_page_ranks_products_and_sorts_their_points_by_side(select, tmp_path):
    reviews = {
        "Tin": [(COMPLAINT, 1), (COMPLAINT, 2)],
        "Steel": [(PRAISE, 5)] * 7 + [(COMPLAINT, 1)] * 2,
    }
    rows = [
        {"product_name": name, "text": text, "stars": stars}
        for name, own in reviews.items()
        for text, stars in own
    ]
    select(rows, "--sentences", 1, "--html", tmp_path / "page.html")
    html = (tmp_path / "page.html").read_text(encoding="utf-8")
    table, steel, tin = html.split("<h2")
    assert re.findall(r'class="real" style="left: ([\d.]+)%', table) == ["77.8", "12.5"]
    words = " ".join(re.sub("<[^>]*>", "", steel).split())
    assert "★ 4.1 from 9 ratings Read 9 of 9 reviews." in words
    assert f"For “{PRAISE}” 7 of 9 reviews say the like" in words
    assert f"Against “{COMPLAINT}” 2 of 9 reviews say the like · not in the extract" in words
    assert "No such point stood out." in tin
    assert "<details open" not in html
