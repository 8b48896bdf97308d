import gzip
import json

import pytest

from revsum_jax.errors import UserError
from revsum_jax.reading.inspection import describe_file
from revsum_jax.reading.readers import read_rows, usable_reviews
from revsum_jax.reading.records import Review
from revsum_jax.reading.text import clean, split_words
from tests.support import amazon_rows, write_rows

GOOD = {"reviewText": "Très bon café.", "summary": "Good", "overall": 4.0}


def reviews(path):
    return [review for _, review in usable_reviews(path)]


@pytest.mark.parametrize("name", ["reviews.json", "reviews.json.gz"])
@pytest.mark.parametrize(
    "row",
    [
        GOOD,
        {"review_body": "Très bon café.", "review_title": "Good", "stars": "4"},
        {"review": "Très bon café.", "summary": "Good", "rating": 4},
    ],
)
def test_layouts(tmp_path, name, row):
    assert reviews(write_rows(tmp_path / name, [row])) == [Review("Très bon café.", "Good", 4)]


def test_a_bom_crlf_blank_lines_and_unicode_separators_change_nothing(tmp_path):
    line = json.dumps(GOOD | {"summary": "Good\u2028enough"}, ensure_ascii=False)
    (tmp_path / "saved.json").write_bytes(f"\ufeff{line}\r\n\r\n  \r\n{line}".encode())
    assert reviews(tmp_path / "saved.json") == [Review("Très bon café.", "Good enough", 4)] * 2


def test_unusable_rows_are_counted_by_reason(tmp_path):
    rows = [
        GOOD,
        {"summary": "No text", "overall": 5.0},
        GOOD | {"reviewText": " <br /> "},
        GOOD | {"reviewText": float("nan")},
        {"reviewText": "No summary", "overall": 1},
        {"reviewText": "No rating"},
        *(GOOD | {"overall": rating} for rating in (0, 4.5, "five", True, "inf")),
        '{"reviewText": "cut off',
        "[" * 50,
        GOOD | {"reviewText": ["a", "list"]},
    ]
    description = describe_file(write_rows(tmp_path / "messy.json", rows))
    assert description["skipped"] == {
        "missing_review": 3,
        "missing_rating": 1,
        "invalid_rating": 5,
        "invalid_json": 2,
        "invalid_text": 1,
    }
    assert description["skipped_lines"]["invalid_rating"] == [7, 8, 9]
    assert (description["rows"], description["without_summary"]) == (2, 1)
    assert description["ratings"] == {"1": 1, "2": 0, "3": 0, "4": 1, "5": 0}
    assert description["review_words"]["mean"] == 3
    with pytest.raises(UserError, match=r"Most rows .* are unusable: 5 invalid_rating"):
        reviews(tmp_path / "messy.json")


def test_a_python_line_is_never_evaluated(tmp_path):
    marker = tmp_path / "marker"
    line = f"{{'reviewText': open({str(marker)!r}, 'w').name, 'overall': 5.0}}"
    rows = list(read_rows(write_rows(tmp_path / "old.json", [GOOD, line])))
    assert rows[1].problem == "invalid_json"
    assert not marker.exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.json", b"\n", "has no reviews"),
        ("table.json", b"Score,Text\n5,Good\n", "not JSON Lines"),
        ("object.json", json.dumps(GOOD, indent=2).encode(), "not JSON Lines"),
        ("other.json", b'{"colour": "Red", "rating": 5}', "fields are: 'colour', 'rating'"),
        ("latin.json", json.dumps(GOOD, ensure_ascii=False).encode("latin-1"), "line 1: not UTF-8"),
        ("plain.json.gz", json.dumps(GOOD).encode(), "not gzip"),
        ("cut.json.gz", gzip.compress(json.dumps(amazon_rows(50)).encode())[:-30], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        reviews(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("a &#34;deal&#34; &amp; more", 'a "deal" & more'),
        ("one<br />two<BR>three</p>", "one two three"),
        ('see <a href="http://example.com/x">this</a> one', "see this one"),
        ("I <3 it, 2 < 3 > 1, <a sigh> <grin>", "I <3 it, 2 < 3 > 1, <a sigh> <grin>"),
        ("cut&copy R&D; &notes;", "cut&copy R&D; &notes;"),
        ("cafe\u0301", "caf\xe9"),
        ("half an emoji \ud83d", "half an emoji ?"),
        (" tab\tand\n\nlines\xa0", "tab and lines"),
        ("5.0 out of 5 stars\nSturdy", "Sturdy"),
        ("1,0 von 5 SternenKaputt", "Kaputt"),
        ("Five Stars", "Five Stars"),
        ("I give it 4 out of 5 stars", "I give it 4 out of 5 stars"),
        (r"Pros:\nlight\r\n\r\nSaves to C:\new", r"Pros: light Saves to C:\new"),
        ("nul\0 and \x1b[1;32mbell\a", "nul and bell"),
    ],
    ids=ascii,
)
def test_cleaner(text, cleaned):
    assert clean(text) == cleaned


def test_words_are_split_in_the_treebank_style():
    text = "I can't say it\u2019s well-made... DON'T pay $1,200.50 (really)!"
    expected = "I ca n't say it 's well-made ... DO N'T pay $ 1,200.50 ( really ) !"
    assert split_words(text) == expected.split()
