"""What the input pipeline hands to a model."""

from typing import TYPE_CHECKING, Any, NamedTuple

from jaxtyping import Float, Int

if TYPE_CHECKING:
    import jax
    import numpy as np

    AnyArray = jax.Array | np.ndarray
else:  # The readers need these constants, and shouldn't wait two seconds for JAX.
    AnyArray = Any

STARS = 5
PADDING_ID = 0
UNKNOWN_ID, START_ID, END_ID = 1, 2, 3  # In SentencePiece vocabularies only.
FILLER_ROW = -1
UNRATED = -1  # The label of a review that only a teacher has rated.


class Tokens(NamedTuple):
    """Texts padded on the right to one width."""

    ids: Int[AnyArray, "batch time"]
    lengths: Int[AnyArray, " batch"]


class Batch(NamedTuple):
    """Reviews of one length bucket, completed with empty filler rows where too few are left."""

    review: Tokens
    summary: Tokens
    labels: Int[AnyArray, " batch"]  # Stars minus one, or UNRATED.
    rows: Int[AnyArray, " batch"]  # Each review's index in its split, or FILLER_ROW.
    rating_shares: Float[AnyArray, "batch stars"] | None = None  # If a row stands for many ratings.
    teacher: Float[AnyArray, "batch 2 stars"] | None = None  # Logits, with the summary and without.
    encoding: Float[AnyArray, "batch features"] | None = None  # A frozen encoder's, made once.
