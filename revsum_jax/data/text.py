"""The one cleaner, and the paper's notion of a word."""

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
_WORD = re.compile(
    r"""(?i:n't|'(?:s|re|ve|ll|d|m))\b  # Clitics.
    | \d+(?:[.,:/]\d+)+                 # 1,000 and 4.5 and 3/4.
    | \w+(?:-\w+)*
    | \.{2,} | -{2,} | \S""",
    re.VERBOSE,
)


def clean(text: str) -> str:
    """Drops HTML tags, decodes entities, composes accents and collapses white space."""
    text = _TAG.sub(" ", _ENTITY.sub(_decode_entity, text))
    # JSON can spell half an emoji, which no tokenizer takes.
    text = text.encode(errors="replace").decode()
    return " ".join(unicodedata.normalize("NFC", text).split())


def split_words(text: str) -> list[str]:
    """Cased words and punctuation in the Treebank style that GloVe uses: do n't, it 's."""
    text = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _WORD.findall(text.replace("n't", " n't").replace("N'T", " N'T"))


def count_words(cleaned: str) -> int:
    """Runs of text between spaces, which is quick enough to count for a whole corpus."""
    return cleaned.count(" ") + 1 if cleaned else 0


def _decode_entity(entity: re.Match[str]) -> str:
    # Whole names only: `html.unescape` alone would also rewrite "cut&copy" and "&notes;".
    known = entity[1].startswith("#") or entity[1] in html.entities.html5
    return html.unescape(entity[0]) if known else entity[0]
