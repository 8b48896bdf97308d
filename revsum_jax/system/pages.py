"""Self-contained HTML and Markdown pages. Users' text is escaped, and a page fetches nothing."""

import base64
import re
from typing import Any

import jinja2


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("revsum_jax.system"),
        autoescape=not template.endswith(".md"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg_address"] = _svg_address
    environment.filters["markdown"] = as_markdown
    return environment.get_template(template).render(**values)


def as_markdown(text: str) -> str:
    """Text that renders as itself. An underscore within a word, as in a model's name, is plain."""
    special = r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _svg_address(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
