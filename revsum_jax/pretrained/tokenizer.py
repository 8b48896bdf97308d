"""A checkpoint's tokenizer, in the form of a `tokenizer.json`."""

from pathlib import Path
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.pretrained.files import MissingFileError, model_file, model_json


def read_tokenizer(model: str) -> tuple[Path, bytes]:
    """Its file, and the tokenizer. Older BERTs and RoBERTas have only their lists of tokens."""
    path = model_file(model, "tokenizer.json", "vocab.txt", "vocab.json")
    if path.name == "tokenizer.json":
        return path, path.read_bytes()
    import tokenizers

    settings = _settings(model)
    merges = model_file(model, "merges.txt") if path.name == "vocab.json" else None
    tokenizer: Any
    try:
        if merges:
            tokenizer = tokenizers.ByteLevelBPETokenizer(
                str(path), str(merges), add_prefix_space=settings.get("add_prefix_space", False)
            )
            end, start = ((token, tokenizer.token_to_id(token)) for token in ("</s>", "<s>"))
            tokenizer.post_processor = tokenizers.processors.RobertaProcessing(end, start)
        else:
            tokenizer = tokenizers.BertWordPieceTokenizer(
                str(path),
                lowercase=settings.get("do_lower_case", True),
                strip_accents=settings.get("strip_accents"),
                handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
            )
    except Exception as error:  # `tokenizers` raises nothing narrower.
        raise UserError(f"{path} is not a tokenizer of BERT's kind: {error}.") from error
    return path, tokenizer.to_str().encode()


def _settings(model: str) -> dict[str, Any]:
    try:
        return model_json(model, "tokenizer_config.json")
    except MissingFileError:
        return {}
