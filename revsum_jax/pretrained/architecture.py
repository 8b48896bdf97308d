"""A transformer encoder's sizes: all that is needed to build it again without its checkpoint."""

import dataclasses
from typing import Any

from revsum_jax.errors import UserError
from revsum_jax.pretrained.files import model_json

_FAMILIES = ("bert", "roberta", "xlm-roberta", "longformer")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Architecture:
    vocab_size: int
    width: int
    inner_width: int
    layers: int
    heads: int
    positions: int  # The longest input, with its start and end tokens.
    token_types: int
    epsilon: float
    start_id: int
    end_id: int
    # For each layer, how far a token sees to either side. Empty for full attention.
    reach: tuple[int, ...] = ()

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Architecture":
        return dataclasses.replace(cls(**fields), reach=tuple(fields["reach"]))

    def as_longformer(self, positions: int, window: int | None) -> "Architecture":
        """Without a `window`, a Longformer keeps its own, and the others take the usual 512."""
        reach = self.reach if self.reach and not window else ((window or 512) // 2,) * self.layers
        return dataclasses.replace(self, positions=positions, reach=reach)


def read_architecture(model: str, start_id: int, end_id: int) -> Architecture:
    """From `config.json`. The two ids are the tokenizer's."""
    config = model_json(model, "config.json")
    try:
        _check_supported(model, config)
        layers, windows = config["num_hidden_layers"], config.get("attention_window", [])
        windows = [windows] * layers if isinstance(windows, int) else windows
        return Architecture(
            vocab_size=config["vocab_size"],
            width=config["hidden_size"],
            inner_width=config["intermediate_size"],
            layers=layers,
            heads=config["num_attention_heads"],
            positions=config["max_position_embeddings"] - first_position(config),
            token_types=config["type_vocab_size"],
            epsilon=config.get("layer_norm_eps", 1e-12),
            start_id=start_id,
            end_id=end_id,
            reach=tuple(window // 2 for window in windows),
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
