import argparse
import re

import pytest

from revsum_jax.cli.arguments import _parser
from tests.support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings], name


def test_one_page_has_every_command_and_flag():
    page = (ROOT / "docs" / "reference" / "commands.md").read_text()

    def missing(parser):
        for action in parser._actions:
            yield from (x for x in action.option_strings[-1:] if not re.search(rf"{x}\b", page))
            if isinstance(action, argparse._SubParsersAction):
                for command in action.choices.values():
                    yield from [command.prog] * (command.prog not in page)
                    yield from missing(command)

    assert list(missing(_parser())) == []
