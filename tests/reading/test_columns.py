"""Columns are found by name or by content, and a real doubt is an error."""

import csv
import json
import logging

import pytest

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.inspection import describe_file
from revsum_jax.reading.readers import read_rows, usable_reviews

TEXTS = [
    "The tent held up in a storm.",
    "One pole snapped on day two.",
    "Roomy, but slow to pitch.",
]
TITLES, STARS = ["Sturdy", "Broke", "Mixed"], [5, 1, 3]
OTHER_TEXTS = ["Thank you for writing to us.", "We are sorry to hear that.", "A new one is coming."]


def read(path, **options):
    return [review[:3] for _, review in usable_reviews(path, DataConfig(**options))]


@pytest.fixture(params=["csv", "jsonl"])
def table(request, tmp_path):
    def write(columns):
        rows, path = list(zip(*columns.values(), strict=True)), tmp_path / f"a.{request.param}"
        with path.open("w", newline="", encoding="utf-8") as file:
            if request.param == "csv":
                csv.writer(file).writerows([columns, *rows])
            else:
                file.writelines(json.dumps(dict(zip(columns, x, strict=True))) + "\n" for x in rows)
        return path

    return write


@pytest.mark.parametrize(
    ("review", "rating", "others"),
    [
        ("Comment", "Overall Rating", {}),
        (
            "verified_reviews",
            "Rating (1-5)",
            {"feedback": [1, 0, 1], "variation": ["Dark red"] * 3},
        ),
        ("reviewBody", "userScore", {"review": [71, 72, 73]}),
        ("Bewertung", "Sterne", {"Nr": [101, 102, 103], "Empfohlen": [1, 0, 0]}),
        ("What did you think?", "Rating out of 5 stars", {"Owner reply": OTHER_TEXTS}),
        ("Opinión", "Nota", {"product_name": OTHER_TEXTS, "helpful votes": [2, 1, 4]}),
        ("Comments", "Rate", {"Description": ["A tent for two people, in green."] * 3}),
        ("Product Comment", "app_rating", {}),
        ("Answer", "Number of stars", {"verified": [1, 0, 1]}),
        ("text", "stars", {"comment": OTHER_TEXTS, "service_rating": [2, 2, 4]}),
        ("content", "rating", {"score": [120, 0, 45], "Book Title": OTHER_TEXTS}),
    ],
)
def test_the_one_likely_column_is_taken(table, review, rating, others):
    path = table({**others, review: TEXTS, rating: STARS})
    assert read(path) == list(zip(TEXTS, [""] * 3, STARS, strict=True))
    assert describe_file(path)["columns"] == {"review": [review], "rating": [rating]}


def test_unusual_columns_are_announced(table, caplog):
    caplog.set_level(logging.INFO)
    path = table({"Headline": TITLES, "Feedback": TEXTS, "Grade": STARS})
    assert read(path) == list(zip(TEXTS, TITLES, STARS, strict=True))
    assert "'Feedback' as the review, 'Headline' as the summary, 'Grade' as the" in caplog.text


def test_prose_without_spaces_is_prose(table):
    texts = ["帐篷在暴风雨中也很结实", "第二天支架就断了一根", "空间很大但是搭起来很慢"]
    assert [row[0] for row in read(table({"评论": texts, "星级": STARS}))] == texts


@pytest.mark.parametrize(
    ("role", "wanted", "rival", "values"),
    [
        ("review", "reviewText", "text", OTHER_TEXTS),
        ("review", "Comment", "Feedback", OTHER_TEXTS),
        ("review", "Positive_Review", "Negative_Review", ["too heavy", "thin floor", "none"]),
        ("review", "Meinung", "Antwort", OTHER_TEXTS),
        ("summary", "summary", "title", ["One", "Two", "Three"]),
        ("rating", "stars", "score", [2, 4, 4]),
        ("rating", "food_rating", "service_rating", [2, 4, 4]),
    ],
)
def test_two_real_candidates_are_an_error_until_one_is_named(table, role, wanted, rival, values):
    columns = {"review": TEXTS, "summary": TITLES, "rating": STARS}
    path = table({rival: values} | {wanted if x == role else x: y for x, y in columns.items()})
    with pytest.raises(UserError, match=f"'{rival}' and '{wanted}', .* --{role}-column"):
        read(path)
    assert read(path, **{f"{role}_column": wanted}) == list(zip(TEXTS, TITLES, STARS, strict=True))


@pytest.mark.parametrize(
    "columns",
    [
        {"title": TITLES, "stars": STARS},
        {"hotel": ["The Grand Plaza Hotel", "The Old Mill Inn", "Sea View Rooms"], "stars": STARS},
        {"reviewerID": ["A", "B", "C"], "reviewerName": OTHER_TEXTS, "summary": TITLES},
        {"order": [1, 2, 3], "when": ["2024-01-02 10:00"] * 3, "page": ["http://a.b/c-d/e f"] * 3},
    ],
)
def test_a_file_without_reviews_is_an_error(table, columns):
    with pytest.raises(UserError, match="no review column"):
        list(read_rows(table(columns)))


def test_a_review_in_several_columns_is_joined_in_the_order_given(table):
    path = table(
        {"Cons": ["", "heavy to carry far", "loud in the wind"], "Pros": TEXTS, "Stars": STARS}
    )
    joined = [TEXTS[0], f"{TEXTS[1]} heavy to carry far", f"{TEXTS[2]} loud in the wind"]
    assert [row[0] for row in read(path, review_column=("pros", "cons"))] == joined
    assert [row[0] for row in read(path, known_columns=("review:Pros", "review:Cons"))] == joined


def test_a_known_column_serves_only_where_it_is_and_yields_to_a_flag(table):
    path = table({"Note": TITLES, "text": TEXTS, "stars": STARS})
    assert [row[0] for row in read(path, known_columns=("review:Note",))] == TITLES
    assert [row[0] for row in read(path, known_columns=("review:Absent",))] == TEXTS
    assert read(path, known_columns=("review:Note",), summary_column="Note")[0][0] == TEXTS[0]


def test_json_rows_may_bring_a_field_late(tmp_path):
    rows = [{"text": "Early"}] * 1500 + [{"reviewText": "Late", "summary": "Yes", "overall": 4}]
    (path := tmp_path / "a.json").write_text("\n".join(map(json.dumps, rows)))
    assert read(path) == [("Late", "Yes", 4)]


@pytest.mark.parametrize(("title", "text"), [("Review", "Summary"), ("review", "review_detail")])
def test_a_title_that_is_called_the_review_is_not_taken_for_it(table, title, text):
    path = table({title: TITLES * 7, text: TEXTS * 7, "Rate": STARS * 7})
    assert read(path) == list(zip(TEXTS, TITLES, STARS, strict=True)) * 7


def test_remembered_names_do_not_swap_another_files_usual_ones(table):
    path = table({"review": TEXTS, "summary": TITLES, "rating": STARS})
    assert read(path, known_columns=("review:Summary", "summary:Review")) == read(path)


def test_a_count_is_no_rating(table):
    with pytest.raises(UserError, match="no rating column"):
        read(table({"review": TEXTS, "thumbs_up": STARS, "nights": STARS}))
