"""The manual's commands and links."""

import re
import shlex

import pytest
import typer

from pipeline.cli import app
from tests import toy

PAGES = [toy.ROOT / "README.md", *sorted((toy.ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def commands(page):
    """Those on lines of their own, and those within a sentence."""
    text = page.read_text(encoding="utf-8")
    lines = re.findall(r"(?m)^(?: {4})?(?:\w+=\S+ )?weft (.+)", text)
    for line in [*lines, *re.findall(r"`weft ([^`]+)`", text)]:
        yield shlex.split(re.sub(r"[\[\]]", "", line), comments=True)


@each_page
def test_every_command_and_flag_exists(page):
    for words in commands(page):
        command = typer.main.get_command(app)
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {"--help", *(flag for own in command.params for flag in own.opts)}
        flags = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert flags <= known or command.context_settings.get("allow_extra_args"), words


@each_page
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"(?m)^#+ (.+)", prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
