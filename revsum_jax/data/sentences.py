"""Sentence boundaries, from Wikimedia's rule-based `sentencex`."""


def split_sentences(cleaned: str) -> list[str]:
    """In order, and with nothing lost but the spaces between them."""
    import sentencex  # Training a classifier works where it isn't installed.

    return [sentence for part in sentencex.segment("en", cleaned) if (sentence := part.strip())]
