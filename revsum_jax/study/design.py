"""Which models the study trains, and which of the paper's tables each belongs in."""

from typing import NamedTuple

from revsum_jax.models import MODELS, model_class
from revsum_jax.models.base import Classifier

REFERENCE = "review_centric"
SUMMARIZER = "pointer_generator"


class Variant(NamedTuple):
    model: str
    layers: int | None = None  # None leaves the depth to the config.

    @property
    def name(self) -> str:
        usual = self.layers in (None, model_class(self.model).default_layers)
        return self.model if usual else f"{self.model}_{self.layers}layers"


# Two baselines as deep as the review-centric model, so that depth isn't mistaken for design.
_DEEP = (Variant("joint_pool", 2), Variant("coattn_concat", 2))
_CLASSIFIERS = [name for name in MODELS if issubclass(model_class(name), Classifier)]
_NAMES = [*(name for name in _CLASSIFIERS if not model_class(name).pretrained), SUMMARIZER]
VARIANTS = {variant.name: variant for variant in (*map(Variant, _NAMES), *_DEEP)}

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
