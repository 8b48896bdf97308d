"""Saves (review, summary, rating) rows in each layout, with libraries other than the readers'."""

import csv
import json

import openpyxl
import pyarrow
import pyarrow.parquet

AMAZON_TSV = ["marketplace", "customer_id", "star_rating", "review_headline", "review_body"]


def named(rows, *names):
    return [dict(zip(names, row, strict=True)) for row in rows]


def text(path, content):
    path.write_bytes(content.encode())


def lines(*names, spell=json.dumps):
    return lambda path, rows: text(path, "".join(f"{spell(x)}\n" for x in named(rows, *names)))


def array(**style):
    return lambda path, rows: text(
        path, json.dumps(named(rows, "text", "title", "rating"), **style)
    )


def table(header, *, above=(), encoding="utf-8", rating=str, **dialect):
    def write(path, rows):
        with path.open("w", encoding=encoding, newline="") as file:
            body = [(rating(stars), summary, review) for review, summary, stars in rows]
            csv.writer(file, **dialect).writerows([*above, *[header] * bool(header), *body])

    return write


def amazon_tsv(path, rows):
    body = [("US", "0", str(n), " ".join(s.split()), " ".join(r.split())) for r, s, n in rows]
    text(path, "".join("\t".join(cells) + "\n" for cells in [AMAZON_TSV, *body]))


def snap_blocks(path, rows):
    block = "review/score: {2}.0\nreview/time: 1\nreview/summary: {1}\nreview/text: {0}\n\n"
    text(path, "".join(block.format(*(" ".join(str(x).split()) for x in row)) for row in rows))


def parquet(path, rows):
    records = named(rows, "review_body", "review_title", "stars")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path, row_group_size=2)


def sheets(path, **by_title):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in by_title.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(path)


def workbook(path, rows):
    above = [["Export"], [], ["Review Text", "Title", "Stars"]]
    sheets(path, Notes=[["Made up for a test"]], Reviews=[*above, *rows])


FINE_FOOD = ["Score", "Summary", "Text"]
LAYOUTS = {
    "2014.json": lines("reviewText", "summary", "overall"),
    "2023.jsonl": lines("text", "title", "rating"),
    "marc.json": lines("review_body", "review_title", "stars"),
    "literals.txt": lines("reviewText", "summary", "overall", spell=repr),
    "array.json": array(),
    "indented": array(indent=2, ensure_ascii=False),
    "fine_food.csv": table(FINE_FOOD),
    "headerless.csv": table([], quoting=csv.QUOTE_ALL),
    "european.csv": table(
        [" Star Rating", "REVIEW_TITLE", "Review Text "],
        above=[["sep=", ""], ["Reviews, June"], [], ["", "", ""]],
        encoding="utf-8-sig",
        rating="{},0".format,
        delimiter=";",
    ),
    "excel.txt": table(FINE_FOOD, dialect="excel-tab"),
    "amazon.tsv": amazon_tsv,
    "snap.txt": snap_blocks,
    "table.parquet": parquet,
    "book.xlsx": workbook,
}
