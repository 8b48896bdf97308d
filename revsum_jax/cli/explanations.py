"""An explanation as text for a terminal."""

from collections.abc import Iterator

from revsum_jax.cli.formatting import Result, printable
from revsum_jax.inference.explainer import NOTABLE_EFFECT, THRESHOLD

# Of a terminal's 256 colours.
_SHADES = (230, 229, 227, 220, 214)  # From pale yellow to orange.
_RAISES, _LOWERS = 153, 216


def as_text(explanation: Result, *, colour: bool) -> str:
    """What stands out is in brackets with its number, or coloured."""
    if explanation["rating"] is None:
        return f"{explanation['model']}: no rating ({explanation['reason']})\n"
    kind = "Generated summary" if "generated_summary" in explanation else "Summary"
    lines = [
        f"{explanation['model']}: {explanation['rating']} of 5 stars, "
        f"with probability {max(explanation['probabilities']):.2f}",
        f"{kind}: {printable(explanation['summary']) or 'none'}",
        *_effects(explanation["effects"], colour),
    ]
    for each in explanation["attention"]:
        words = zip(each["words"], each["scores"], strict=True)
        lines.append(f"{each['name']}, head {each['head']}, over the {each['text']} text:")
        lines.append("  " + " ".join(_attended(*word, colour) for word in words))
    return "\n".join([*lines, ""])


def _effects(effects: Result, colour: bool) -> Iterator[str]:
    for text in filter(effects.get, ("summary", "review")):
        yield f"Each {effects['unit']}'s effect in stars, in the {text}:"
        parts = (_pushing(part["text"], part["effect"], colour) for part in effects[text])
        yield "  " + (" " if effects["unit"] == "word" else "\n  ").join(parts)


def _pushing(text: str, effect: float | None, colour: bool) -> str:
    if effect is None or abs(effect) < NOTABLE_EFFECT:
        return _unmarked(text, struck=colour and effect is None)
    marked = f"{printable(text)} {effect:+.2f}"
    return _shaded(marked, _RAISES if effect > 0 else _LOWERS) if colour else f"[{marked}]"


def _attended(word: str, score: float | None, colour: bool) -> str:
    if score is None or score < THRESHOLD:
        return _unmarked(word, struck=colour and score is None)
    shade = _SHADES[round((score - THRESHOLD) / (100 - THRESHOLD) * (len(_SHADES) - 1))]
    return _shaded(printable(word), shade) if colour else f"[{printable(word)} {int(score)}]"


def _unmarked(text: str, *, struck: bool) -> str:
    return f"\x1b[2;9m{printable(text)}\x1b[0m" if struck else printable(text)


def _shaded(text: str, shade: int) -> str:
    return f"\x1b[30;48;5;{shade}m{text}\x1b[0m"
