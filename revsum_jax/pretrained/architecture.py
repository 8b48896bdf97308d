"""A checkpoint's sizes, from its `config.json`."""

from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.layers.transformer import Architecture
from revsum_jax.pretrained.files import model_json

_FAMILIES = ("bert", "roberta", "xlm-roberta", "longformer")


def read_architecture(model: str, start_id: int, end_id: int, separators: int) -> Architecture:
    """From `config.json`. The other values are the tokenizer's."""
    config = model_json(model, "config.json")
    try:
        _check_supported(model, config)
        layers, windows = config["num_hidden_layers"], config.get("attention_window", [])
        windows = [windows] * layers if isinstance(windows, int) else windows
        return Architecture(
            vocab_size=config["vocab_size"],
            features=config["hidden_size"],
            inner_features=config["intermediate_size"],
            layers=layers,
            heads=config["num_attention_heads"],
            positions=config["max_position_embeddings"] - first_position(config),
            token_types=config["type_vocab_size"],
            epsilon=config.get("layer_norm_eps", 1e-12),
            start_id=start_id,
            end_id=end_id,
            reach=tuple(window // 2 for window in windows),
            separators=separators,
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"The config.json of {model} is incomplete: {error!r}.") from error


def first_position(config: dict[str, Any]) -> int:
    """RoBERTa and its heirs number positions from just after the padding id."""
    return 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1


def _check_supported(model: str, config: dict[str, Any]) -> None:
    supported = {
        "model_type": _FAMILIES,
        "hidden_act": ("gelu",),
        "position_embedding_type": ("absolute",),
    }
    for key, values in supported.items():
        if (value := config.get(key, values[0])) not in values:
            raise UserError(f"{model} has {key} {value}, and only {', '.join(values)} can be read.")
