"""Which of a file's columns hold the review, the summary, the rating and the product."""

import functools
import re
import statistics
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from revsum_jax.config import DataConfig
from revsum_jax.errors import UserError
from revsum_jax.reading.ratings import as_number
from revsum_jax.reading.records import NESTED
from revsum_jax.reading.text import UNSPACED_WORD

Columns = dict[str, tuple[str, ...]]  # By role. A JSON file's rows may use different ones.

USUAL_NAMES = {
    "summary": "summary review_title review_headline review_summary reviews.title title",
    "rating": "overall stars rating star_rating review_score review_rating reviews.rating score",
    "review": "reviewText review_body review text reviews.text review_content content",
    "product": "asin product_id business_id product product/productId",
    "date": "unixReviewTime date timestamp review_date review/time time",
    "id": "review_id",
}
_WORDS = {
    "summary": r"title|summary|headline|heading|subject",
    "rating": r"rating|rate|star|score|grade|overall",
    "review": r"review|text|body|content|comment|feedback|description|opinion|message",
}
_ANY_WORD = re.compile("|".join(_WORDS.values()), re.IGNORECASE)
_FILLERS = r"review|reviewer|user|customer|your|full|out|of"
_OTHER_THINGS = (
    r"id|index|name|author|url|link|address|location|date|time|year|month|day|night|age|price|"
    r"version|count|number|num|quantity|qty|total|average|avg|vote|thumb|helpful|predicted|expected"
)
_REVIEWED_THINGS, _VERDICTS = r"product|item|app", r"review|comment|feedback|opinion|rating|star"
_REPLIES = r"reply|response|answer|like"  # A shop's, unless the file is a survey.
_WORD = re.compile(rf"{UNSPACED_WORD}|(?<!\S)[^\W\d_]+(?![\w/@:-])")  # Not a code or an address.
# How well a name speaks for a role.
_DOUBTFUL, _SILENT, _MENTIONS, _DESCRIBES, _USUAL, _CHOSEN = range(1, 7)
_TELLING_ROWS = 20


def choose_columns(
    file: str, rows: Sequence[Mapping[str, Any]], options: DataConfig, needed: Collection[str]
) -> Columns:
    """Each role gets the best-named column whose values suit it. A tie is an error."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    values = functools.cache(lambda name: [r[name] for r in rows if r.get(name) not in (None, "")])
    flagged = [x for role in _WORDS for y in given_names(options, role) for x in matching(names, y)]
    known = [each.split(":", 1) for each in options.known_columns]
    columns: Columns = {}
    for role in USUAL_NAMES:
        needs = {name for each, name in known if each in (role, "review")}
        usable = needs <= {*names} and not any(x == role and y in flagged for x, y in known)
        for wanted in given_names(options, role) or [y for x, y in known if x == role and usable]:
            if not (alike := matching(names, wanted)):
                raise UserError(f"{file} has no column {wanted!r}. {listing(names)}")
            columns[role] = (*columns.get(role, ()), alike[0])
    free = len(rows) >= _TELLING_ROWS and not columns.keys() & {"review", "summary"}
    for role in (role for role in USUAL_NAMES if role not in columns):
        taken = sum(columns.values(), ())
        ranks = {name: _rank(name, role) for name in names if name not in taken}
        for level in (_USUAL, _DESCRIBES, _MENTIONS, _SILENT, _DOUBTFUL):
            tied = [x for x in ranks if ranks[x] == level and _suits(values(x), role, level)]
            if tied:
                break
        tied = tied or [name for name in ranks if ranks[name] == _USUAL and role != "summary"]
        found = _likeliest({name: values(name) for name in tied}, role)
        rivals = max(([name for name in found if name in row] for row in rows), key=len)
        if role in needed and len(rivals) > 1:
            raise UserError(
                f"{file} has {' and '.join(map(repr, rivals))}, and any could be the {role}. Name "
                f"it with --{role}-column{', once for each part' * (role == 'review')}. "
                + listing(names)
            )
        usual = (x for each in USUAL_NAMES[role].split() for x in matching(found, each))
        columns[role] = tuple(dict.fromkeys([*usual, *found]))
    if free and columns["review"]:  # Some shops call the title "review", and the text otherwise.
        others = (x for x in names if "review" in x.casefold() and _rank(x, "review") > _SILENT)
        texts = (*columns["review"], *columns["summary"], *others)
        size = {x: statistics.median(map(len, map(str, values(x) or [""]))) for x in texts}
        if size[longest := max(size, key=size.__getitem__)] > 2 * size[columns["review"][0]] > 0:
            title = () if longest in columns["summary"] else columns["summary"]
            columns |= {"review": (longest,), "summary": title or columns["review"]}
    return columns


def roles_among(names: Collection[str], options: DataConfig) -> dict[str, int]:
    """Of review, summary and rating, those that some name is all about, with its rank."""

    def rank(name: str, role: str) -> int:
        if given := given_names(options, role):
            return _CHOSEN * any(matching([name], wanted) for wanted in given)
        if f"{role}:{name}" in options.known_columns:
            return _CHOSEN
        return _rank(name, role) if len(name) < 100 and _ANY_WORD.search(name) else 0

    ranks = {role: max((rank(name, role) for name in names), default=0) for role in _WORDS}
    return {role: best for role, best in ranks.items() if best >= _DESCRIBES}


def given_names(options: DataConfig, role: str) -> tuple[str, ...]:
    given = getattr(options, f"{role}_column", None) or ()
    return (given,) if isinstance(given, str) else given


def matching(names: Collection[str], wanted: str) -> list[str]:
    """Whatever their case, spacing or punctuation, unless one matches exactly."""
    return [wanted] if wanted in names else [n for n in names if _plain(n) == _plain(wanted)]


def listing(names: Sequence[str]) -> str:
    shown = (repr(name if len(name) <= 40 else f"{name[:37]}...") for name in names[:40])
    return f"Its fields are: {', '.join(shown)}."


@functools.lru_cache(4096)
def _rank(name: str, role: str) -> int:
    """0 for a name that says its column holds something else."""
    if matching(USUAL_NAMES[role].split(), name):
        return _USUAL
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())

    def count(*patterns: str) -> int:
        return sum(bool(re.fullmatch(f"({'|'.join(patterns)})s?", word)) for word in words)

    if role == "rating" and re.fullmatch(r"(num|number|no)(of)?stars|stars?count", "".join(words)):
        return _MENTIONS
    if role not in _WORDS or count(_OTHER_THINGS) or count(_REVIEWED_THINGS) > count(_VERDICTS):
        return 0
    if count(_REPLIES) or (words and as_number(name) is not None):  # "5 stars" is no name.
        return _DOUBTFUL if role == "review" else 0
    if count(_WORDS[role]) and count(_WORDS[role], _FILLERS) == len(words):
        return _DESCRIBES
    if role == "summary" or count(_WORDS["summary"]):  # It may be a book's title, or a job's.
        return 0
    return _MENTIONS if count(_WORDS[role]) else _SILENT


def _suits(values: list[Any], role: str, name_rank: int) -> bool:
    """The less that a name says, the more its values have to."""
    if not values or role not in _WORDS:
        return name_rank >= _DESCRIBES
    values = values[:: 1 + len(values) // 50]
    simple = [str(value) for value in values if not isinstance(value, NESTED)]
    numbers = [x for x in map(as_number, simple) if x is not None and role != "summary"]
    if role == "rating" and name_rank == _SILENT:
        return len(numbers) > 0.9 * len(values) and all(0 <= number <= 10 for number in numbers)
    if role == "rating":
        return 2 * len(numbers) > len(values)
    words_each = sum(len(_WORD.findall(text[:200])) for text in simple) / len(values)
    if 2 * (len(simple) - len(numbers)) <= len(values):
        return False
    if name_rank > _SILENT:
        return name_rank > _MENTIONS or words_each >= 1.5
    # The names of hotels and films have a few words too, but they repeat and have capitals.
    varied = {text for text in simple if not text.istitle() or text.endswith((".", "!"))}
    return words_each >= (3 if 2 * len(varied) > len(values) else 8)


def _likeliest(tied: Mapping[str, list[Any]], role: str) -> tuple[str, ...]:
    """Ratings run from 1 to 5, and reviews differ from row to row as a product's texts don't."""

    def merit(values: list[Any]) -> float:
        if role == "rating":
            return sum(1 <= (as_number(value) or 0) <= 5 for value in values) / len(values)
        return len(set(map(str, values))) / len(values)

    merits = {name: merit(v) if v and role in _WORDS else 0 for name, v in tied.items()}
    return tuple(name for name in tied if 2 * merits[name] >= max(merits.values()))


@functools.lru_cache(4096)
def _plain(name: str) -> str:
    return re.sub(r" #\d+$|[\W_]", "", name).casefold() or name
