"""Every layout gives the same reviews, however the file was saved."""

import bz2
import gzip
import json
import lzma
import zipfile

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.inspection import describe_file
from revsum_jax.reading.readers import read_rows, usable_reviews
from revsum_jax.reading.text import clean
from tests.reading import writers
from tests.reading.writers import FINE_FOOD, LAYOUTS

ROWS = [
    ('"Fine", she said;\r\nthen\tit broke', "Très bon", 2),
    ("NA", "null", 5),
    ('A 12" pan', "", 4),
    ("=1+1", "Review", 1),
]
CLEANED = [('"Fine", she said; then it broke', "Très bon", 2), *ROWS[1:]]

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)


def read(path, **options):
    return [review[:3] for _, review in usable_reviews(path, DataConfig(**options))]


def saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def rated(folder, ratings):
    return saved(folder, "a.csv", "text,title,rating\n" + "".join(f"a,b,{x}\n" for x in ratings))


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_reviews(tmp_path, name):
    LAYOUTS[name](tmp_path / name, ROWS)
    assert read(tmp_path / name) == CLEANED


texts = st.text(st.sampled_from("ab é😀\"',;|\t\r\n{}[]=:#"), max_size=12)


@pytest.mark.parametrize("name", LAYOUTS)
@seeded
@given(rows=st.lists(st.tuples(texts, texts, st.integers(1, 5)), min_size=1, max_size=8))
def test_any_text_comes_back_in_its_row(tmp_path, name, rows):
    rows = [("a review of several words " * 5, "a title", 5), *rows]
    LAYOUTS[name](tmp_path / name, rows)
    expected = [(clean(review), clean(summary), stars) for review, summary, stars in rows]
    assert [row.content[:3] for row in read_rows(tmp_path / name)] == expected


@pytest.mark.parametrize("name", LAYOUTS)
@seeded
@given(place=st.floats(0, 1), removed=st.integers(0, 10**4), added=st.binary(max_size=4))
def test_a_damaged_file_is_read_or_explained(tmp_path, name, place, removed, added):
    LAYOUTS[name](path := tmp_path / name, ROWS)
    content = path.read_bytes()
    start = int(place * len(content))
    path.write_bytes(content[:start] + added + content[start + removed :])
    try:
        rows = list(read_rows(path))
    except UserError as error:
        assert name in str(error)  # noqa: PT017
    else:
        lines = [row.line for row in rows]
        assert lines == sorted(set(lines))


def zipped(content):
    buffer = pyarrow.BufferOutputStream()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/reviews.csv", content)
        archive.writestr("__MACOSX/export/._reviews.csv", "")
    return buffer.getvalue().to_pybytes()


COMPRESSORS = {
    "a.csv.gz": gzip.compress,
    "a.CSV.BZ2": bz2.compress,
    "a.csv.xz": lzma.compress,
    "a.csv.zst": lambda content: pyarrow.compress(content, "zstd", asbytes=True),
    "a.zip": zipped,
}


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_compressed_file_is_read_unless_it_is_cut_off(tmp_path, name):
    LAYOUTS["fine_food.csv"](tmp_path / "a.csv", ROWS)
    content = COMPRESSORS[name]((tmp_path / "a.csv").read_bytes())
    assert read(saved(tmp_path, name, content)) == CLEANED
    with pytest.raises(UserError, match="truncated"):
        read(saved(tmp_path, name, content[:-5]))


def test_shards_come_in_numeric_order_and_a_skipped_row_names_its_own(tmp_path, caplog):
    for number in (10, 2, 1):
        saved(
            tmp_path,
            f"part-{number}.csv",
            f"text,title,stars\nr{number},t,5\n" + ",t,1" * (number == 2),
        )
    assert [review for review, *_ in read(tmp_path / "part-*.csv")] == ["r1", "r2", "r10"]
    assert f"1 missing_review (first at line 3 of {tmp_path}/part-2.csv)" in caplog.text
    with pytest.raises(UserError, match="No file matches"):
        read(tmp_path / "*.json")
    assert read(saved(tmp_path, "[1].csv", "text,stars\nliteral,5")) == [("literal", "", 5)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_needs_its_flag(tmp_path, encoding):
    writers.table(FINE_FOOD, encoding=encoding)(tmp_path / "a.csv", ROWS)
    with pytest.raises(UserError, match="--encoding"):
        read(tmp_path / "a.csv")
    assert read(tmp_path / "a.csv", encoding=encoding) == CLEANED


def test_an_undecodable_byte_is_placed_on_its_line(tmp_path):
    with pytest.raises(UserError, match="line 5002: not UTF-8"):
        read(saved(tmp_path, "a.csv", b"text,stars\n" + b"fine,5\n" * 5000 + b"caf\xe9,5\n"))


@pytest.mark.parametrize(
    ("header", "message", "flags"),
    [
        ("Note,Remark,Title,Stars", "no review column", {"review_column": "remark"}),
        ("Summary,Text,Title,Stars", "could be the summary", {"summary_column": "Title"}),
        ("Score,Text,Title,Stars", "could be the rating", {"rating_column": "stars"}),
        ("Id,Text,Title,Votes", "no rating column", {"rating_column": "VOTES"}),
    ],
)
def test_a_missing_or_ambiguous_column_is_named_with_a_flag(tmp_path, header, message, flags):
    path = saved(tmp_path, "a.csv", f"{header}\n1,Good,Yes,5\n")
    with pytest.raises(UserError, match=f"{message}.*-column.* Its fields are: .*'Title'"):
        read(path)
    assert read(path, **flags) == [("Good", "Yes", 5)]


def test_a_flag_must_name_a_column_and_may_count_them_without_a_header(tmp_path):
    with pytest.raises(UserError, match=r"no column 'x'\. Its fields are: 'text', 'title'"):
        read(rated(tmp_path, [5]), summary_column="x")
    path = saved(tmp_path, "b.csv", "Good,5\nBad,1\n")
    assert read(path, review_column="1", rating_column="2") == [("Good", "", 5), ("Bad", "", 1)]


def test_a_review_that_reads_like_a_column_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(UserError, match="Its fields are: 'Remark', 'Mark'"):
        read(saved(tmp_path, "a.csv", "Remark,Mark\nGood,5\nText,3\nBad,1\n"))


def test_predicting_needs_no_ratings_and_keeps_empty_reviews(tmp_path):
    path = saved(tmp_path, "a.csv", 'Score,Stars,Text\n9,9,"Good, but"\n,,\n9,9,\n')
    assert [row.content.review for row in read_rows(path)] == ["Good, but", ""]
    path = saved(tmp_path, "b.csv", 'Review\nGood; fine\n\n""\n"Bad, sad"\n')
    assert [row.content.review for row in read_rows(path)] == ["Good; fine", "", "Bad, sad"]


@pytest.mark.parametrize(
    ("ratings", "scale", "stars"),
    [
        ([0, 1, 2, 3, 4], "0-4", [1, 2, 3, 4, 5]),
        ([4] * 2000 + [0], "0-4", [5] * 2000 + [1]),
        ([0, 1, 2, 3, 4] * 4 + [5], "0-4", [1, 2, 3, 4, 5] * 4),
        (range(1, 11), "1-10", [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]),
        ([1, 1.5, 2.5, 3, '"4,5"', 5], "1-5", [1, 2, 3, 3, 5, 5]),
        ([0, 1, 1], "0-1", [1, 5, 5]),
        ([-1, 0, 1], "-1-1", [1, 3, 5]),
        ([1, 2] * 50, "1-2", [1, 5] * 50),
        (["1/10", "3/10", "5/10"], "1-10", [1, 2, 3]),
        ([20, 60, 100], "20-100", [1, 3, 5]),
    ],
    ids=["0-4", "sorted", "a stray 5", "1-10", "halves", "0-1", "signs", "1-2", "tenths", "%"],
)
def test_another_scale_is_refused_until_it_is_named(tmp_path, ratings, scale, stars):
    with pytest.raises(UserError, match=f"--rating-scale[ =]{scale}"):
        read(rated(tmp_path, ratings))
    assert [row[2] for row in read(rated(tmp_path, ratings), rating_scale=scale)] == stars


def test_stray_ratings_are_skipped_and_a_wrong_scale_is_noticed(tmp_path):
    path = rated(tmp_path, [5, "5.0", '"5"'] * 10 + [0, 7, 4.5])
    assert describe_file(path)["skipped_lines"] == {"invalid_rating": [32, 33, 34]}
    with pytest.raises(UserError, match="from 0 to 7, and 32 are outside --rating-scale"):
        read(path, rating_scale="0-4")


def test_rows_with_the_wrong_cells_are_counted_at_their_first_line(tmp_path):
    content = 'stars,text\n5,"one\ntwo"\n4,not,quoted\nstars,text\n3,fine\nTotal: 3\n'
    description = describe_file(saved(tmp_path, "a.csv", content))
    assert (description["rows"], description["skipped_lines"]) == (2, {"wrong_cell_count": [4, 7]})


def test_a_stray_quote_never_swallows_rows(tmp_path):
    path = saved(tmp_path, "a.tsv", 'stars\ttext\n5\tgood\n4\t"half\n3\tfine\n')
    with pytest.raises(UserError, match=r"line 3: a quote .* --quotes plain"):
        read(path)
    assert [review for review, *_ in read(path, quotes="plain")] == ["good", '"half', "fine"]


def test_the_headerless_releases_line_breaks_and_snaps_broken_lines(tmp_path):
    assert read(saved(tmp_path, "a.csv", '"5","Yes","one\\ntwo"')) == [("one two", "Yes", 5)]
    block = "review/profileName: a\nbroken name\nreview/score: 4.0\nreview/text: one\ntwo\n"
    assert read(saved(tmp_path, "a.txt", block * 2)) == [("one two", "", 4)] * 2


def test_a_workbook_with_two_sheets_of_reviews_asks_which(tmp_path):
    may, june = ([["Text", "Stars"], [text, 5], ["#NAME?", 1]] for text in ("a_x000D_b", 12))
    writers.sheets(tmp_path / "a.xlsx", May=may, June=june)
    with pytest.raises(UserError, match="--sheet: 'May', 'June'"):
        read(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx", sheet="May") == [("a b", "", 5)]
    assert read(tmp_path / "a.xlsx", sheet="June") == [("12", "", 5)]


@pytest.mark.parametrize("name", [name for name in LAYOUTS if name != "book.xlsx"])
def test_a_long_review_is_read_and_one_over_the_limit_is_refused(tmp_path, name):
    LAYOUTS[name](tmp_path / name, [("word " * 100_000, "a", 5)])
    assert len(read(tmp_path / name)[0][0]) == 499_999
    LAYOUTS[name](tmp_path / name, [*ROWS, ("word\n" * 250_000, "a", 5)])
    with pytest.raises(UserError, match="over the limit of 1,000,000 characters"):
        read(tmp_path / name)


@pytest.mark.parametrize("depth", [101, 100_000])
@pytest.mark.parametrize("row", ['{{"text": "a", "x": {}}}', '[{{"text": "a", "x": {}}}]'])
def test_deep_nesting_is_refused(tmp_path, row, depth):
    with pytest.raises(UserError, match="over the limit of 100 levels"):
        read(saved(tmp_path, "a.json", row.format("[" * depth + "]" * depth)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[{"text": "a", "stars": 5}, {"text": "b', "not a valid JSON array, at row 2"),
        ("a.json", "[1, 2]", "a row must be an object"),
        ("a.parquet", "PAR1", "not Parquet"),
        ("a.xlsx", "text,stars", "not xlsx"),
        ("a.xls", "", r"Save it as \.xlsx"),
        ("a.tar.gz", "", "Unpack it"),
    ],
)
def test_other_files_are_explained(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, name, content))


@pytest.mark.slow
def test_a_tfds_dataset_is_read_by_name(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    import tensorflow_datasets as tfds

    class MadeUpReviews(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            stars = tfds.features.ClassLabel(num_classes=5)
            columns = {"text": tfds.features.Text(), "title": tfds.features.Text(), "label": stars}
            features = tfds.features.FeaturesDict({"data": columns})
            return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

        def _split_generators(self, _):
            parts = {"train": ROWS[:3], "test": ROWS[3:]}
            return {split: self._generate_examples(rows) for split, rows in parts.items()}

        def _generate_examples(self, rows):
            for key, (text, title, stars) in enumerate(rows):
                yield key, {"data": {"text": text, "title": title, "label": stars - 1}}

    flags = {"rating_column": "label", "rating_scale": "0-4"}
    assert read("tfds:made_up_reviews", **flags) == CLEANED
    assert read("tfds:made_up_reviews@train[1:]", **flags) == CLEANED[1:3]
    assert (tmp_path / "made_up_reviews").is_dir()
    with pytest.raises(UserError, match="Unknown split"):
        read("tfds:made_up_reviews@dev", **flags)
    with pytest.raises(UserError, match="TFDS can't provide tfds:nothing_of_the_kind"):
        read("tfds:nothing_of_the_kind")


@pytest.mark.parametrize(
    ("content", "flags", "reviews"),
    [
        (
            "5\tGood, cheap, fast\n4\tNice, but, slow\n",
            {"review_column": "2"},
            ["Good, cheap, fast", "Nice, but, slow"],
        ),
        ("id,type,target,text\n1,review,product,a\n2,review,product,b\n", {}, ["a", "b"]),
        ("Product:,Strings,\n,,\nOrder,Review,Shop\n1,a,x\n", {}, ["a"]),
        ("Shop:,Acme\n\nOrder,Comment\n1,a\n", {"review_column": "Comment"}, ["a"]),
        ("Reviews export\ntext\na\n", {"review_column": "text"}, ["a"]),
        (
            "Review\nGood, but slow\nReview\nOk; fine\nBad\n",
            {},
            ["Good, but slow", "Review", "Ok; fine", "Bad"],
        ),
        (",Review\n0,a\n1,b\n", {}, ["a", "b"]),
        ("id,text\n{A1},a\n{A2},b\n{A3},c\n", {}, ["a", "b", "c"]),
        ("id,text\n1,a,\n2,b,\n", {}, ["a", "b"]),
        ("id,text,note\n1,a\n2,b,x\n3,c\n", {}, ["a", "b", "c"]),
        ("Export\n9,Yes,a b\n2,No,c d\n", {}, ["a b", "c d"]),
        ("1,a long review text,2020-01-01\n", {}, ["a long review text"]),
        (
            "It is a fine pan,5\nIt warped at once,1\n",
            {},
            ["It is a fine pan", "It warped at once"],
        ),
        (
            "It is a fine pan,\nIt warped at once,1\nIt will do now,3\n",
            {},
            ["It is a fine pan", "It warped at once", "It will do now"],
        ),
        ("title,body,rating\nGood,a,5 stars\nReview,b,5 stars\n", {}, ["a", "b"]),
        ("Customer reviews\n\nReview\na\n", {}, ["a"]),
    ],
)
def test_the_header_and_the_delimiter_are_found(tmp_path, content, flags, reviews):
    rows = read_rows(saved(tmp_path, "a.txt", content), DataConfig(**flags))
    assert [row.content.review for row in rows] == reviews


@pytest.mark.parametrize(
    ("content", "flags", "fields"),
    [
        ("Review,,\n,,\nOrder,Remark,Shop\n1,a,x\n2,b,y\n", {}, "'Order', 'Remark', 'Shop'"),
        ('Note;Kommentar\n5;Gut, billig, schnell\n4;"Na, ""ja"""\n', {}, "'Note', 'Kommentar'"),
        ("Great\nBad\nOk\nAwful, do not buy\n", {}, "'Great'"),
        ("Great", {}, "'Great'"),
        ("It broke in a week\nIt is as good as new\n", {}, "'It broke in a week'"),
        ("Order,Comment,Stars\n1,a,5\n", {"review_column": "2"}, "'Order'"),
    ],
)
def test_a_table_is_not_guessed_at(tmp_path, content, flags, fields):
    with pytest.raises(UserError, match=f"Its fields are: {fields}"):
        list(read_rows(saved(tmp_path, "a.txt", content), DataConfig(**flags)))


def test_unquoted_breaks_and_commas_do_not_pass_for_rows(tmp_path):
    content = "id,text,note\n1,a,x\n2,first\nsecond, more, still,y\n3,nice, but,\n" + "4,b,z\n" * 9
    rows = read_rows(saved(tmp_path, "a.csv", content))
    assert [row.line for row in rows if row.problem == "wrong_cell_count"] == [3, 4, 5]


def test_each_shard_and_each_sheet_is_judged_by_itself(tmp_path):
    saved(tmp_path, "1.csv", "text,stars\n" + "a,5\n" * 9)
    saved(tmp_path, "2.csv", "text,stars\na,0\na,4\n")
    saved(tmp_path, "~$1.csv", b"\xff")
    with pytest.raises(UserError, match=r"2\.csv run from 0 to 4"):
        read(tmp_path / "*.csv")
    writers.sheets(tmp_path / "a.xlsx", A=[["Title", "Text"], ["a", "b"]], B=[["Text"], ["#N/A"]])
    with pytest.raises(UserError, match="--sheet"):
        read(tmp_path / "a.xlsx")
    assert len(list(read_rows(tmp_path / "a.xlsx", DataConfig(sheet="B")))) == 1


def test_columns_that_are_not_read_do_no_harm(tmp_path):
    moment = pyarrow.array([10**18 + 1], pyarrow.timestamp("ns"))
    table = pyarrow.table({"text": [b"a"], "stars": [5], "photo": [b"\xff"], "seen": moment})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet") == [("a", "", 5)]
    row = {
        "text": "a",
        "overall": 5.0,
        "score": 17,
        "title": {"en": "x"},
        "id": 2**70,
        "time": "9:30",
    }
    path = saved(tmp_path, "a.json", json.dumps([row, row | {"overall": None}]))
    assert read(path) == [("a", "", 5)]
    assert next(read_rows(path)).date is None


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_announces_utf_16(tmp_path, encoding):
    content = "\ufefftext\tstars\r\nTrès bon\t5\r\n".encode(encoding)
    assert read(saved(tmp_path, "a.csv.gz", gzip.compress(content))) == [("Très bon", "", 5)]


@pytest.mark.parametrize(
    "written",
    [
        "4.0 out of 5 stars",
        "Rated 4 out of 5",
        "4/5",
        "4 stars",
        "Four Stars",
        "4.0 of 5 bubbles",
        "Rated 4 stars out of five stars",
        "Rating 4 out of 5",
        "4 = Good",
        "Ann gave 4 stars!",
        "★★★★☆",
        "4 - Good",
        '"4,0 von 5 Sternen"',
    ],
)
def test_a_rating_may_have_words_around_it(tmp_path, written):
    assert read(rated(tmp_path, [written])) == [("a", "b", 4)]


def test_a_number_in_other_words_is_no_rating_and_is_shown(tmp_path):
    with pytest.raises(UserError, match="line 2: '2 weeks ago', 3: 'v2'"):
        describe_file(rated(tmp_path, ["2 weeks ago", "v2"]))


@pytest.mark.parametrize(("blank", "flags"), [("", {}), ("NA", {}), (0, {"rating_scale": "1-5"})])
def test_most_rows_may_be_unrated(tmp_path, blank, flags):
    assert read(rated(tmp_path, [blank] * 1200 + [5]), **flags) == [("a", "b", 5)]


def test_a_rating_glued_to_every_text_goes_and_a_chance_digit_stays(tmp_path):
    glued = saved(tmp_path, "a.csv", "text,stars\n5Great,5\n1 Broke,1\n33D printer,3\n")
    assert [text for text, *_ in read(glued)] == ["Great", "Broke", "3D printer"]
    assert read(saved(tmp_path, "c.csv", "text,stars\n" + "5Great,5\n" * 30))[0][0] == "Great"
    chance = saved(tmp_path, "b.csv", "text,stars\n5 days late,5\nBroke,1\n3D printer,3\n")
    assert [text for text, *_ in read(chance)] == ["5 days late", "Broke", "3D printer"]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("copies", [1, 9000])
def test_an_array_may_stand_under_a_key(tmp_path, indent, copies):
    rows = writers.named(ROWS * copies, "text", "title", "rating")
    document = {"message": "ok", "tags": ["a"], "data": {"reviews": rows}, "next": None}
    assert read(saved(tmp_path, "a.json", json.dumps(document, indent=indent))) == CLEANED * copies


def test_a_row_with_an_array_is_a_row_and_two_arrays_are_an_error(tmp_path):
    row = {"text": "a", "rating": 5, "images": [{"text": "b"}]}
    assert read(saved(tmp_path, "a.json", json.dumps(row))) == [("a", "", 5)]
    with pytest.raises(UserError, match="both 'train' and 'test'"):
        read(saved(tmp_path, "a.json", json.dumps({"train": [row], "test": [row]})))


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_two_stray_quotes_swallow_no_rows(tmp_path, delimiter):
    content = 'stars|text\n5|"half\n|unrated|too\n2 stars|a 12"\n4|fine\n'.replace("|", delimiter)
    path = saved(tmp_path, "a.txt", content)
    with pytest.raises(UserError, match=r"line 2: .*half.* 3 rows. Pass --quotes plain"):
        read(path)
    assert [text for text, *_ in read(path, quotes="plain")] == ['"half', 'a 12"', "fine"]
    assert len(read(path, quotes="csv")) == 2
    assert read(saved(tmp_path, "b.csv", 'stars,text\n5,"Good\nbut, slow"')) == [
        ("Good but, slow", "", 5)
    ]


def test_a_number_in_a_review_of_two_lines_makes_no_row(tmp_path):
    path = saved(tmp_path, "a.csv", 'text,stars\n"Good, 10/10\nthanks",5')
    assert read(path) == [("Good, 10/10 thanks", "", 5)]


def test_the_flag_that_a_quote_error_advises_works(tmp_path):
    path = saved(tmp_path, "a.csv", 'text,stars\n"a, b",5\n"so \\"so\\", C:\\\\",3\n')
    with pytest.raises(UserError, match=r"line 3: .* --quotes backslash"):
        read(path)
    assert read(path, quotes="backslash") == [("a, b", "", 5), ('so "so", C:\\', "", 3)]
    with pytest.raises(UserError, match="Mend that line"):  # Plain quotes would split this cell.
        read(saved(tmp_path, "b.csv", 'text,stars\n"a "b", c",5\n'))


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.parquet", "a.xlsx"])
def test_too_many_columns_are_refused(tmp_path, name):
    row = {"text": "a", "stars": 5} | {f"c{n}": n for n in range(1999)}
    saved(tmp_path, "a.csv", f"{','.join(row)}\n{','.join(map(str, row.values()))}")
    saved(tmp_path, "a.json", json.dumps(row))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "a.parquet")
    writers.sheets(tmp_path / "a.xlsx", A=[list(row), list(row.values())])
    with pytest.raises(UserError, match="over the limit of 2,000 columns"):
        read(tmp_path / name)


@pytest.mark.parametrize("piece", [b"word", b"</t></r><r><t>a"])
def test_a_huge_cell_is_refused_before_the_workbook_is_parsed(tmp_path, monkeypatch, piece):
    writers.sheets(tmp_path / "small.xlsx", A=[["text", "stars"], ["HUGE", 5]])
    with (
        zipfile.ZipFile(tmp_path / "small.xlsx") as small,
        zipfile.ZipFile(tmp_path / "a.xlsx", "w") as big,
    ):
        for part in small.namelist():
            big.writestr(
                part, small.read(part).replace(b"HUGE", piece * (20_000_000 // len(piece)))
            )
    monkeypatch.delattr("openpyxl.load_workbook")
    with pytest.raises(UserError, match="over the limit of 1,000,000 characters"):
        read(tmp_path / "a.xlsx")


def test_an_id_is_no_rating_in_a_table_without_a_header(tmp_path):
    content = "".join(f"{n},{n % 5 + 1},It is pan number {n} here\n" for n in range(1, 30))
    assert read(saved(tmp_path, "a.csv", content))[0] == ("It is pan number 1 here", "", 2)


def test_a_sheet_of_notes_is_no_rival(tmp_path):
    writers.sheets(
        tmp_path / "a.xlsx",
        A=[["Description", "Count"], ["All", 1]],
        B=[["Text", "Stars"], ["a", 5]],
    )
    assert read(tmp_path / "a.xlsx") == [("a", "", 5)]
