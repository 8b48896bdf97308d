"""How well a sentence's wording stands alone, by rules for English. Other languages pass."""

import collections
import re
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

_FOLLOWS_ON = re.compile(
    r"(but|and|or|so|also|then|plus|however|otherwise|though|although|besides|anyways?|again"
    r"|instead|yet|because|which|except|still|now|that|those|he|she|his|her|hers|mine|both"
    r"|another|other|either|neither|same|oh|well,|yes|no,|on the other|as for|as i|like i|not to"
    r"|if not|at least)(?![\w-])",
    re.IGNORECASE,
)
_UNNAMED_SUBJECT = re.compile(
    r"(it|its|they|these|this (is|was|one|w?[a-z]+n.t|would))\b", re.IGNORECASE
)
_NO_SUBJECT = re.compile(
    r"good|great|nice|excellent|amazing|awesome|wonderful|fantastic|best|better|perfect|super"
    r"|love[ds]?|liked?|enjoy(ed)?|happy|glad|favou?rite|recommend(ed)?|delicious|tasty|yummy"
    r"|bad|terrible|awful|horrible|worst|sad|disappoint(ed|ing)?|okay|fine|stars?"
    r"|really|definitely|highly|absolutely|pretty|just|sure|overall"
    r"|place|spot|product|item|things?|times?|experience"
    r"|com(e|ing)|going|try|return|did|does|don|didn|doesn|isn|wasn|won"
    r"|sa(y|id)|know|think|thought|guess|mean|want(ed)?|got|went|decided|thanks?|true|lot|way"
)


def independence(reviews: Sequence[Sequence[str]]) -> np.ndarray:
    """For each sentence 1, or less for each thing that a reader would miss without its review."""
    subjects = [[_subjects(sentence) for sentence in review] for review in reviews]
    reviews_with = collections.Counter(word for own in subjects for word in set().union(*own))
    return np.array(
        [
            (0.3 if _needs_context(sentence) else 1)
            * (0.6 if _UNNAMED_SUBJECT.match(sentence) else 1)
            * (1 if any(reviews_with[word] > 1 for word in words) else 0.6 if words else 0.3)
            for review, own in zip(reviews, subjects, strict=True)
            for sentence, words in zip(review, own, strict=True)
        ]
    )


def _subjects(sentence: str) -> set[str]:
    words = set(re.findall(r"[^\W\d_]{3,}", sentence.casefold())) - ENGLISH_STOP_WORDS
    return {word.removesuffix("s") for word in words if not _NO_SUBJECT.fullmatch(word)}


def _needs_context(sentence: str) -> bool:
    is_fragment = sentence[0].islower() or sentence.count("(") != sentence.count(")")
    return is_fragment or "?" in sentence[-3:] or bool(_FOLLOWS_ON.match(sentence))
