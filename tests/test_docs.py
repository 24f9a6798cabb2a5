"""Checks the manual's commands, specs, keys and links against the code."""

import argparse
import functools
import re
import typing

import pytest
import typer
from apache_beam.options.pipeline_options import PipelineOptions

from pipeline.cli import app
from schemas.spec import yaml_tree
from schemas.spec.file import SpecFile
from schemas.spec.root import Spec
from schemas.tasks import TASKS
from tests import manual, toy

each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.stem)
WEFT = typer.main.get_command(app)
SMALLEST_SPEC = {"name": "tickets", "task": "classify", "data": {"train": "tickets.csv"}}
# A file and an attribute in Python, which only look like keys.
NOT_KEYS = {"train.de", "train.en", "train.tsv", "train.csv", "model.inputs"}


@functools.cache
def beam_flags():
    parser = argparse.ArgumentParser(conflict_handler="resolve")
    for options in PipelineOptions.__subclasses__():
        options._add_argparse_args(parser)
    return set(re.findall(r"--[\w-]+", parser.format_usage()))


def subcommand(words):
    command, words = WEFT, list(words)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    return command, words


def unknown_flags(words):
    """Returns the flags that neither the command takes nor, if it passes flags on, Beam."""
    command, words = subcommand(words)
    known = {"--help", *(flag for own in command.params for flag in own.opts + own.secondary_opts)}
    if command.context_settings.get("ignore_unknown_options"):
        known |= beam_flags()
    return {word.partition("=")[0] for word in words if word.startswith("--")} - known


def parse(words):
    """Parses a whole command line as `weft` does, and returns its parameters."""
    command, words = subcommand(words)
    if command is WEFT or "--help" in words:
        return {}
    return command.make_context(command.name, words).params


def from_yaml(text):
    return yaml_tree.parse(text, "the manual")[0]


def problems(values, overrides=()):
    """Returns what is wrong with a spec, whose missing parts are those of the smallest one."""
    data = SMALLEST_SPEC["data"] | values.get("data", {})
    spec = SpecFile.from_values(SMALLEST_SPEC | values | {"data": data})
    for override in overrides:
        key, _, value = override.partition("=")
        spec.set(key, from_yaml(value))
    return [str(problem) for problem in spec.validate()[1]]


@each_page
def test_every_command_and_flag_exists(page):
    for words in [*manual.commands(page.read_text("utf-8")), *manual.mentions(page)]:
        assert not unknown_flags(words), words


@each_page
def test_every_command_line_parses_and_sets_real_keys(page, monkeypatch):
    monkeypatch.setenv("WEFT_DATA", "/data")
    for words in manual.commands(page.read_text("utf-8")):
        given = parse(words)
        example = toy.ROOT / str(given.get("spec"))
        values = from_yaml(example.read_text()) if example.is_file() else {}
        if given.get("overrides"):
            assert problems(values, given["overrides"]) == [], words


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
    found = [*manual.commands(page.read_text()), *manual.mentions(page)]
    assert [unknown_flags(words) for words in found] == [unknown] * 2


@pytest.mark.parametrize("line", ["run", "run a b", "embed m f", "serve m --rest-port x"])
def test_a_wrong_command_line_is_found(line):
    with pytest.raises(Exception, match=r"(?i)missing|extra argument|valid integer"):
        parse(line.split())


@each_page
def test_every_spec_is_valid(page, monkeypatch):
    monkeypatch.chdir(toy.ROOT / "examples/own_task")
    for values in map(from_yaml, manual.blocks(page, "yaml")):
        # Other YAML files, such as Caffe's names, share no key with a spec.
        if set(values) & set(Spec.model_fields):
            assert problems(values) == []


def test_a_wrong_spec_is_found():
    assert "epochs" in problems({"train": {"epoch": 1}})[0]
    assert "task.abstain" in problems({}, ["task.abstain=90"])[0]


def keys_of(section):
    kind = Spec.model_fields[section].annotation
    models = TASKS.values() if section == "task" else typing.get_args(kind)[:1] or [kind]
    return {key for model in models for key in model.model_fields}


@each_page
def test_every_key_that_is_named_exists(page):
    sections = "task|data|model|train|tune|export|evaluate|push|runtime"
    named = re.findall(rf"`({sections})\.([a-z_]+)[`:.=]", manual.prose(page))
    unknown = {f"{section}.{key}" for section, key in named if key not in keys_of(section)}
    assert unknown <= NOT_KEYS


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in manual.links(page):
        assert target.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.+)", manual.prose(target))
            anchors = [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in titles]
            assert anchor in anchors, f"{target.name}#{anchor}"


def test_the_readme_lists_every_page():
    table = manual.README.read_text("utf-8").partition("\n## Manual\n")[2]
    paths = [str(page.relative_to(toy.ROOT)) for page in manual.PAGES[1:]]
    assert [path for path in paths if f"]({path})" not in table] == []


@pytest.mark.parametrize("page", manual.GUIDES, ids=lambda page: page.stem)
def test_every_guide_opens_with_a_command(page):
    assert re.match(r"# .+\n\n```sh\n(\w+=\S+ )?weft ", page.read_text("utf-8"))
