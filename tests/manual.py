"""Reads the pages of the manual, for the tests that keep it true."""

import re
import shlex

from tests import toy

README = toy.ROOT / "README.md"
PAGES = [README, *sorted((toy.ROOT / "docs").rglob("*.md"))]
GUIDES = [page for page in PAGES if page.parent.name == "guides"]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def blocks(page, *languages):
    """Returns the fenced blocks of code in these languages."""
    found = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"))
    return [code for language, code in found if language in languages]


def commands(text):
    """Yields the arguments of each `weft` command that stands on a line of its own.

    An optional flag in square brackets counts as given.
    """
    lines = text.replace("\\\n", " ")
    for line in re.findall(r"(?m)^ *(?:\$ )?(?:\w+=\S+ )*(?:\S*/)?weft (.+)", lines):
        command = re.split(r" (?:\||&&?|>)(?: |$)", line)[0]
        yield shlex.split(re.sub(r" \[(--.*?)\]", r" \1", command), comments=True)


def mentions(page):
    """Yields the arguments of each `weft` command that is named within a sentence."""
    for words in re.findall(r"`weft ([^`]+)`", prose(page)):
        yield shlex.split(words)


def links(page):
    """Yields the target and the anchor of each link within the repository."""
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / name).resolve() if name else page, anchor
