"""Checks the manual's commands, flags and links."""

import argparse
import re
import shlex

import pytest
import typer
from apache_beam.options.pipeline_options import PipelineOptions

from pipeline.cli import app
from tests import toy

PAGES = [toy.ROOT / "README.md", *sorted((toy.ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def commands(page):
    """Yields the words of each `weft` command, on a line of its own or within a sentence."""
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    lines = re.findall(r"(?m)^ *(?:\$ )?(?:\w+=\S+ )?(?:\S*/)?weft (.+)", text)
    for line in [*lines, *re.findall(r"`weft ([^`]+)`", text)]:
        yield shlex.split(re.sub(r"[\[\]]", "", line), comments=True)


def beam_flags():
    parser = argparse.ArgumentParser(conflict_handler="resolve")
    for options in PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    return set(re.findall(r"--[\w-]+", parser.format_usage()))


def unknown_flags(words):
    """Returns the flags that neither the command takes nor, if it passes flags on, Beam."""
    command, words = typer.main.get_command(app), list(words)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    known = {"--help", *(flag for own in command.params for flag in own.opts + own.secondary_opts)}
    if command.context_settings.get("ignore_unknown_options"):
        known |= beam_flags()
    return {word.partition("=")[0] for word in words if word.startswith("--")} - known


@each_page
def test_every_command_and_flag_exists(page):
    for words in commands(page):
        assert not unknown_flags(words), words


@pytest.mark.parametrize(
    ("line", "unknown"),
    [
        ("predict m f --outptu a --direct_num_workers=2", {"--outptu"}),
        ("predict m f --output a --direct_workers=2", {"--direct_workers"}),
        ("embed m f --output a --query --runner=DirectRunner", {"--query"}),
        ("versions m --json --runner=DirectRunner", {"--runner"}),
    ],
)
def test_a_wrong_flag_is_found(tmp_path, line, unknown):
    continued = line.replace(" --", " \\\n  --")
    (page := tmp_path / "page.md").write_text(f"Run `weft {line}`.\n$ weft {continued}\n")
    assert [unknown_flags(words) for words in commands(page)] == [unknown] * 2


@each_page
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"(?m)^#+ (.+)", prose(target))
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
