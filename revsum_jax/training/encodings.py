"""For a model with a frozen encoder: runs that once over every text, and caches what it gives."""

import functools
import hashlib
import itertools
import logging
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

from revsum_jax.corpus.arrays import Split, split_of
from revsum_jax.corpus.plan import predict_split
from revsum_jax.inference.loaded_run import LoadedRun
from revsum_jax.layers import Tree
from revsum_jax.reading.records import Review
from revsum_jax.runs.folder import checksum
from revsum_jax.system.cache import cached_folder
from revsum_jax.system.progress import progress
from revsum_jax.tokens.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

Text = tuple[bytes, bytes]  # The ids of a review and of its summary, as int32.

# Texts are cached up to about this many at a time, so an interrupted job loses few.
_CHUNK_ON_CPU, _CHUNK_ELSEWHERE = 128, 8192
_SECONDS_BESIDES = 20  # About what the rest of a job takes.


def frozen_params(run: LoadedRun, parts: Sequence[str]) -> Tree:
    return jax.device_get({name: run.variables["params"][name] for name in parts})


def with_encodings(
    run: LoadedRun,
    parts: Sequence[str],
    vocabulary: Vocabulary,
    splits: Sequence[Split],
    known: Sequence[Split] = (),
) -> list[Split]:
    """The `splits`, each with its `encoding` by the frozen `parts` of the run's model.

    The cache holds texts in sets. `known` are the splits of an earlier call, so its sets are found.
    """
    by_split, old = [_texts(split) for split in splits], {x for y in known for x in _texts(y)}
    new = {text for texts in by_split for text in texts} - old
    chunks = [chunk for texts in (old, new) for chunk in _chunks(sorted(texts, key=_digest))]
    encoder = [checksum(frozen_params(run, parts)), repr(vocabulary.architecture), run.arithmetic]
    encodings = _encode(run, encoder, vocabulary, chunks)
    places = {text: place for place, text in enumerate(itertools.chain(*chunks))}
    return [
        split._replace(encoding=encodings[[places[text] for text in texts]])
        for split, texts in zip(splits, by_split, strict=True)
    ]


def _encode(
    run: LoadedRun, encoder: object, vocabulary: Vocabulary, chunks: Sequence[Sequence[Text]]
) -> np.ndarray:
    forward, shapes = run.compiled("encode", every_device=True), run.shapes_for(vocabulary)
    tokens_left, announced = sum(map(_tokens, chunks)), False

    def build(chunk: Sequence[Text], folder: Path) -> None:
        nonlocal announced
        if not announced:
            run.warm_up(forward, shapes)
        began = time.perf_counter()
        np.save(folder / "encodings", predict_split(forward, _split(vocabulary, chunk), shapes))
        if not announced:
            _announce((time.perf_counter() - began) * tokens_left / _tokens(chunk))
            announced = True

    encodings = []
    with progress(None, "Reading", "reviews", total=sum(map(len, chunks))) as bar:
        for chunk in chunks:
            inputs = [encoder, hashlib.sha256(b"".join(map(_digest, chunk))).hexdigest()]
            folder = cached_folder("encodings", inputs, functools.partial(build, chunk))
            encodings.append(np.load(folder / "encodings.npy"))
            tokens_left -= _tokens(chunk)
            bar.update(len(chunk))
    return np.concatenate(encodings)


def _chunks(texts: Sequence[Text]) -> Iterator[list[Text]]:
    """By their digests' first bits. So each is a fair sample, and a new text changes only one."""
    most = _CHUNK_ON_CPU if jax.default_backend() == "cpu" else _CHUNK_ELSEWHERE
    unused = 256 - (len(texts) // most).bit_length()
    groups = itertools.groupby(texts, lambda text: int.from_bytes(_digest(text)) >> unused)
    return (list(chunk) for _, chunk in groups)


def _announce(seconds: float) -> None:
    minutes = math.ceil((seconds + _SECONDS_BESIDES) / 60)
    length = f"{minutes} minutes" if minutes < 120 else f"{minutes / 60:.1f} hours"
    logger.info("This will take %s.", f"about {length}" if minutes > 1 else "about a minute")


def _texts(split: Split) -> list[Text]:
    reviews, summaries = (
        [
            np.asarray(flat.tokens[start : start + length], np.int32).tobytes()
            for start, length in zip(flat.starts, flat.lengths, strict=True)
        ]
        for flat in (split.review, split.summary)
    )
    return list(zip(reviews, summaries, strict=True))


def _split(vocabulary: Vocabulary, texts: Sequence[Text]) -> Split:
    reviews, summaries = (
        [np.frombuffer(ids, np.int32).tolist() for ids in part] for part in zip(*texts, strict=True)
    )
    return split_of(vocabulary, [Review("", "")] * len(texts), (reviews, summaries))


def _digest(text: Text) -> bytes:
    return hashlib.sha256(b"\xff\xff\xff\xff".join(text)).digest()


def _tokens(texts: Sequence[Text]) -> int:
    return sum(2 + (len(review) + len(summary)) // 4 for review, summary in texts)
