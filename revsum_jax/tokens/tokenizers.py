"""Text to token ids: SentencePiece, whole words for GloVe, or a pretrained model's own."""

import io
import json
from collections.abc import Iterable, Sequence
from typing import ClassVar, Protocol

import sentencepiece

from revsum_jax.batch import END_ID, PADDING_ID, START_ID, UNKNOWN_ID
from revsum_jax.errors import UserError
from revsum_jax.reading.text import split_words


class Tokenizer(Protocol):
    filename: ClassVar[str]

    def __init__(self, serialized: bytes) -> None: ...

    @property
    def serialized(self) -> bytes: ...

    @property
    def vocab_size(self) -> int: ...

    def encode(self, texts: Sequence[str]) -> list[list[int]]: ...

    def spellings(self) -> list[str]: ...


class SubwordTokenizer:
    """SentencePiece with byte fallback, so that no text is unknown."""

    filename: ClassVar[str] = "sentencepiece.model"

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialized)
        self.vocab_size: int = self._processor.vocab_size()

    @classmethod
    def train(cls, texts: Iterable[str], vocab_size: int, *, lowercase: bool) -> "SubwordTokenizer":
        """Learns at most `vocab_size` pieces. The same texts always give the same ones."""
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=model,
                model_type="bpe",
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                byte_fallback=True,
                normalization_rule_name="nmt_nfkc_cf" if lowercase else "nmt_nfkc",
                pad_id=PADDING_ID,
                unk_id=UNKNOWN_ID,
                bos_id=START_ID,
                eos_id=END_ID,
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            raise UserError(
                f"SentencePiece could not learn data.vocab_size={vocab_size} pieces: {error}"
            ) from error
        return cls(model.getvalue())

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self._processor.encode(list(texts))

    def decode(self, rows: Iterable[list[int]]) -> list[str]:
        """Padding and the end token spell nothing."""
        return [" ".join(self._processor.decode(ids).split()) for ids in rows]

    def spellings(self) -> list[str]:
        """Each id's text, after a space if it starts a word. Bytes and special ids have none."""
        pieces = self._processor
        kinds = (pieces.is_byte, pieces.is_control, pieces.is_unknown)
        return [
            "" if any(kind(n) for kind in kinds) else pieces.id_to_piece(n).replace("\u2581", " ")
            for n in range(self.vocab_size)
        ]


class WordTokenizer:
    """Whole cased words. Unknown ones are dropped, as in the authors' code."""

    filename: ClassVar[str] = "words.json"

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._ids = {word: index for index, word in enumerate(json.loads(serialized), 1)}
        self.vocab_size = len(self._ids) + 1

    @classmethod
    def from_words(cls, words: Iterable[str]) -> "WordTokenizer":
        """Numbers the words from 1."""
        return cls(json.dumps(list(words)).encode())

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return [list(filter(None, map(self._ids.get, split_words(text)))) for text in texts]

    def spellings(self) -> list[str]:
        """As `SubwordTokenizer.spellings`."""
        return ["", *(f" {word}" for word in self._ids)]


class HubTokenizer:
    """A Hugging Face `tokenizer.json`. The model adds the start and end tokens itself."""

    filename: ClassVar[str] = "tokenizer.json"

    def __init__(self, serialized: bytes) -> None:
        import tokenizers  # The other two work where it isn't installed.

        self.serialized = serialized
        self._tokenizer = tokenizers.Tokenizer.from_buffer(serialized)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a review is text.
        self.vocab_size: int = self._tokenizer.get_vocab_size()
        self.start_id, self.end_id = self._tokenizer.encode("").ids
        self.separators = max(1, len(self._tokenizer.encode("", "").ids) - 2)  # Within a pair.

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """A line break, which cleaned text doesn't have, becomes the end token."""
        lines = [text.split("\n") for text in texts]
        flat = [line for own in lines for line in own]
        encoded = iter(self._tokenizer.encode_batch_fast(flat, add_special_tokens=False))
        return [[n for _ in own for n in (*next(encoded).ids, self.end_id)][:-1] for own in lines]

    def spellings(self) -> list[str]:
        """Each id's text. Special ids have none, and part of a character is U+FFFD."""
        return self._tokenizer.decode_batch([[n] for n in range(self.vocab_size)])

    def encode_pieces(self, spellings: Sequence[str]) -> list[list[int]]:
        """The ids for another tokenizer's `spellings`."""
        # WordPiece marks what continues a word, and would read such a piece as a word's start.
        marked = [self._tokenizer.token_to_id(f"##{x}") if x.isalnum() else None for x in spellings]
        encoded = zip(marked, self.encode(spellings), strict=True)
        return [ids if continuing is None else [continuing] for continuing, ids in encoded]


TOKENIZERS: dict[str, type[Tokenizer]] = {
    tokenizer.filename: tokenizer for tokenizer in (SubwordTokenizer, WordTokenizer, HubTokenizer)
}
