"""The one cleaner, and what counts as a word and as a sentence."""

import html.entities
import re
import unicodedata

_ENTITY = re.compile(r"&(#?\w{1,32};)")
# Known tags only, so that "<3" and "a < b > c" survive.
_TAG = re.compile(
    r"</?(?:br|p|b|i|u|a|em|strong|div|span|ul|ol|li|h[1-6]|hr|img|input)"
    r"(?:\s+[\w-]+=[^<>]{0,2000})?\s*/?>",
    re.IGNORECASE,
)
UNSPACED_WORD = (
    r"[\u0e00-\u0eff]{1,5}|[\u3040-\u9fff]{1,2}"  # Roughly, in Thai, Japanese or Chinese.
)
OUT_OF, STAR_WORD = (
    r"out\ of|of|von|de|sur|su|van",
    "stars?|sternen?|estrel+as?|étoiles?|stelle|sterren",
)
# Amazon's pages hide these words in each title, and scrapers copy them.
_STATED_RATING = re.compile(
    rf"(?:(?:(?:rated )?[1-5](?:[.,]\d)? (?:{OUT_OF}) 5(?:[.,]0)? (?:{STAR_WORD})"
    r"|(?:rated [1-5]|[1-5]\.0) out of 5\b|5つ星のうち[1-5]\.0)[ .:|-]*)+",
    re.IGNORECASE,
)
_CONTROLS = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200e\u200f]")
_ESCAPED_BREAK = re.compile(r"(\b[A-Z]:\\\S*)|\\+r\\+n|\\+n")  # A Windows path has none.
_WORD = re.compile(
    r"""(?i:n't|'(?:s|re|ve|ll|d|m))\b  # Clitics.
    | \d+(?:[.,:/]\d+)+                 # 1,000 and 4.5 and 3/4.
    | \w+(?:-\w+)*
    | \.{2,} | -{2,} | \S""",
    re.VERBOSE,
)


def clean(text: str) -> str:
    return without_debris(without_markup(text))


def without_debris(text: str) -> str:
    """Drops what scrapers leave: control characters, escaped line breaks and a title's rating."""
    if "\\" in text or not text.isprintable():
        text = _ESCAPED_BREAK.sub(lambda match: match[1] or " ", _CONTROLS.sub("", text))
        text = " ".join(text.split())
    return text[stated.end() :] if (stated := _STATED_RATING.match(text)) else text


def without_markup(text: str) -> str:
    """Drops HTML tags, decodes entities, composes accents and collapses white space."""
    text = _TAG.sub(" ", _ENTITY.sub(_decode_entity, text))
    # JSON can spell half an emoji, which no tokenizer takes.
    text = text.encode(errors="replace").decode()
    return " ".join(unicodedata.normalize("NFC", text).split())


def split_words(text: str) -> list[str]:
    """Cased words and punctuation in the Treebank style that GloVe uses: do n't, it 's."""
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _WORD.findall(text.replace("n't", " n't").replace("N'T", " N'T"))


def split_sentences(cleaned: str) -> list[str]:
    """By Wikimedia's rules, in order, and with nothing lost but the spaces between them."""
    import sentencex  # Training a classifier works where it isn't installed.

    return [sentence for part in sentencex.segment("en", cleaned) if (sentence := part.strip())]


def count_words(cleaned: str) -> int:
    """Runs of text between spaces, which is quick enough to count for a whole corpus."""
    return cleaned.count(" ") + 1 if cleaned else 0


def _decode_entity(entity: re.Match[str]) -> str:
    # Whole names only: `html.unescape` alone would also rewrite "cut&copy" and "&notes;".
    known = entity[1].startswith("#") or entity[1] in html.entities.html5
    return html.unescape(entity[0]) if known else entity[0]
