import datetime
import io
import json
import zipfile

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from revsum_jax.errors import UserError
from revsum_jax.system import spreadsheets
from tests.support import write_rows


def cells_of(file):
    return [[(x.value, x.data_type) for x in row] for row in openpyxl.load_workbook(file).active]


def test_predictions_are_numbers_and_kept_texts_are_text(trained_run, revsum, tmp_path):
    rows = [{"id": "007", "n": 7, "text": "=1+1 is superb"}, {"id": "#N/A", "n": 2**60, "text": ""}]
    path = write_rows(tmp_path / "new.jsonl", rows)
    command = "predict", trained_run, path, "--keep", "id", "n", "text"
    revsum(*command, "--output", tmp_path / "rated.xlsx")
    headings, first, second = cells_of(tmp_path / "rated.xlsx")
    line = json.loads(revsum(*command).splitlines()[0])
    numbers = [line["rating"], line["expected_rating"], *line["probabilities"]]
    assert [name for name, _ in headings[:5]] == ["id", "n", "text", "rating", "expected_rating"]
    assert first[:10] == [
        ("007", "s"),
        (7, "n"),
        ("=1+1 is superb", "s"),
        *((x, "n") for x in numbers),
    ]
    assert second[:2] == [("#N/A", "s"), (str(2**60), "s")]
    assert (second[3][0], second[-1][0]) == (None, "no_text")
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "rated.xlsx").read("xl/worksheets/sheet1.xml")


def test_what_xml_cannot_hold_is_escaped_and_dates_stay_dates():
    text, day = "a\x00\x1b\r \n\ud83d_x0041_ <r>é</r>", datetime.datetime(2020, 1, 2)
    spreadsheets.write_workbook([{"=text": text, "day": day, "tags": ["a"]}], file := io.BytesIO())
    headings, [(stored, _), *others] = cells_of(file)
    assert (headings[0], unescape(stored)) == (("=text", "s"), text)
    assert others == [(day, "d"), ('["a"]', "s")]


def test_what_a_workbook_would_cut_is_refused(monkeypatch):
    with pytest.raises(UserError, match="Row 1 has a text over 32,767"):
        spreadsheets.write_workbook([{"a": "x" * 32_768}], io.BytesIO())
    monkeypatch.setattr(spreadsheets, "_SHEET_ROWS", 3)
    with pytest.raises(UserError, match="over 2 rows"):
        spreadsheets.write_workbook([{"a": 1}] * 3, io.BytesIO())


def test_a_workbook_needs_a_file(trained_run, refusal):
    assert "--output" in refusal("predict", trained_run, "--review", "ok", "--format", "xlsx")
    flags = "--format", "csv", "--output", "rated.xlsx"
    assert "wouldn't open" in refusal("predict", trained_run, "--review", "ok", *flags)
