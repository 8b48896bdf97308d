"""The abstractive baseline: BART (Lewis et al. 2020), tuned on news, through `transformers`."""

import importlib.util

from revsum_jax.decsum.document import Document
from revsum_jax.decsum.settings import Settings
from revsum_jax.errors import UserError
from revsum_jax.reading.text import clean, count_words, split_sentences


class Bart:
    def __init__(self, model: str) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise UserError("The bart method needs the extra: pip install 'revsum-jax[bart]'.")
        import torch
        import transformers

        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(model)
            self._model = transformers.BartForConditionalGeneration.from_pretrained(model)
        except (OSError, ValueError) as error:
            raise UserError(f"Can't load {model} as a BART model: {error}") from error
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")

    def __call__(self, document: Document, settings: Settings) -> list[str]:
        """Its summary of as much text as it can read, with the checkpoint's own beam settings."""
        if not document.sentences:
            return []
        limit = self._model.config.max_position_embeddings
        inputs = self._tokenizer(
            " ".join(document.sentences), truncation=True, max_length=limit, return_tensors="pt"
        )
        [ids] = self._model.generate(**inputs.to(self._model.device))
        return within_budget(clean(self._tokenizer.decode(ids, skip_special_tokens=True)), settings)


def within_budget(summary: str, settings: Settings) -> list[str]:
    """Its first sentences. If not even one fits, that one's first words."""
    kept: list[str] = []
    for sentence in split_sentences(summary):
        if count_words(" ".join([*kept, sentence])) > settings.max_words:
            return kept or [" ".join(sentence.split()[: int(settings.max_words)])]
        if len(kept) < settings.max_sentences:
            kept.append(sentence)
    return kept
