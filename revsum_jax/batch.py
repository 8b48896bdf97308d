"""What the input pipeline hands to a model."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import jax
    import numpy as np

    Array = jax.Array | np.ndarray
else:  # The readers need these constants, and shouldn't wait two seconds for JAX.
    Array = Any

STARS = 5
PADDING_ID = 0
UNKNOWN_ID, START_ID, END_ID = 1, 2, 3  # In SentencePiece vocabularies only.
FILLER_ROW = -1
UNRATED = -1  # The label of a review that only a teacher has rated.


class Tokens(NamedTuple):
    """Texts padded on the right to one width."""

    ids: Array  # int32[batch, width]
    lengths: Array  # int32[batch], from 0 to width


class Batch(NamedTuple):
    """Reviews of one length bucket, completed with empty filler rows where too few are left."""

    review: Tokens
    summary: Tokens
    labels: Array  # int32[batch], stars minus one, or UNRATED
    rows: Array  # int32[batch], each review's index in its split, or FILLER_ROW
    rating_shares: Array | None = None  # float32[batch, stars], where a row stands for many ratings
    teacher: Array | None = None  # float16[batch, 2, stars] logits, with and without the summary
