"""The figures that Yang et al. 2020 report on their three domains."""

from typing import Any, NamedTuple


class Domain(NamedTuple):
    """A row of their table 2."""

    title: str
    file: str  # Part of its name.
    reviews: int
    review_words: float
    summary_words: float


DOMAINS = (
    Domain("Toys & Games", "toys", 168_000, 99.9, 4.4),
    Domain("Sports & Outdoors", "sports", 296_000, 87.2, 4.2),
    Domain("Movies & TV", "movies", 1_698_000, 161.6, 4.8),
)

# Test accuracy in percent on each domain, from tables 3 and 5, and from table 4.
_ACCURACY: dict[str, dict[str, tuple[float | None, ...]]] = {
    "real": {
        "hssc": (71.9, 73.2, 68.9),
        "sahssc": (72.5, None, 69.2),
        "summary_pool": (73.0, 69.5, 68.1),
        "summary_selfattn": (71.9, 70.4, 68.9),
        "review_pool": (73.3, 71.2, 71.7),
        "review_selfattn": (73.5, 71.8, 72.3),
        "separate_pool": (74.4, 73.9, 73.8),
        "separate_selfattn": (75.8, 73.1, 73.7),
        "joint_hardattn": (73.4, 72.1, 73.9),
        "joint_pool": (75.4, 73.4, 73.2),
        "joint_selfattn": (75.7, 74.3, 74.1),
        "coattn_review": (75.1, 74.8, 74.7),
        "coattn_summary": (74.1, 74.2, 73.4),
        "coattn_concat": (76.1, 74.2, 74.3),
        "summary_centric": (73.8, 74.5, 74.9),
        "review_centric": (76.6, 76.1, 75.9),
    },
    "generated": {
        "separate_pool": (71.8, 72.2, 72.5),
        "separate_selfattn": (73.1, 72.5, 72.6),
        "joint_pool": (73.8, 72.0, 72.0),
        "joint_selfattn": (73.9, 71.6, 72.4),
        "coattn_concat": (73.8, 72.2, 72.7),
        "review_centric": (74.8, 72.6, 72.8),
    },
}


def domain_of(results: dict[str, Any]) -> Domain | None:
    """The domain that a run used whole and under the paper's split, if there is one."""
    for domain in DOMAINS:
        whole = abs(results["corpus"]["reviews"] / domain.reviews - 1) < 0.01
        if whole and domain.file in results["data"].lower() and results["split"] == "paper":
            return domain
    return None


def published_accuracy(domain: Domain, model: str, summaries: str) -> float | None:
    by_domain = _ACCURACY[summaries].get(model)
    return by_domain[DOMAINS.index(domain)] if by_domain else None
