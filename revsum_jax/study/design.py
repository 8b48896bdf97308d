"""Which models the study trains, and which of the paper's tables each belongs in."""

from typing import NamedTuple

REFERENCE = "review_centric"
SUMMARIZER = "pointer_generator"


class Entrant(NamedTuple):
    model: str
    layers: int | None = None  # None leaves the depth to the config.

    @property
    def name(self) -> str:
        usual = self.layers in (None, 2 if self.model in (REFERENCE, "summary_centric") else 1)
        return self.model if usual else f"{self.model}_{self.layers}layers"


# Two baselines as deep as the review-centric model, so that depth isn't mistaken for design.
_DEEP = (Entrant("joint_pool", 2), Entrant("coattn_concat", 2))
_NAMES = (
    *(REFERENCE, "summary_centric", "summary_pool", "summary_selfattn", "review_pool"),
    *("review_selfattn", "separate_pool", "separate_selfattn", "joint_pool", "joint_selfattn"),
    *("joint_hardattn", "coattn_review", "coattn_summary", "coattn_concat", "hssc", "sahssc"),
    SUMMARIZER,
)
ENTRANTS = {entrant.name: entrant for entrant in (*map(Entrant, _NAMES), *_DEEP)}

# In the paper's order.
TABLE_3 = (
    *("hssc", "sahssc", "summary_pool", "summary_selfattn", "review_pool", "review_selfattn"),
    *("separate_pool", "separate_selfattn", "joint_hardattn", "joint_pool", "joint_selfattn"),
    *("coattn_concat", REFERENCE),
)
TABLE_4 = (
    *("separate_pool", "separate_selfattn", "joint_pool", "joint_selfattn"),
    *("coattn_concat", REFERENCE),
)
TABLE_5 = ("coattn_review", "coattn_summary", "coattn_concat", "summary_centric", REFERENCE)
# Those of figures 4 and 5.
PLOTTED = ("joint_pool", "joint_selfattn", "coattn_concat", REFERENCE)
