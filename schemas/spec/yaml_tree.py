"""Reads YAML into plain values, and remembers the line of every key.

Scalars stay strings and the spec's types convert them, so that a column called `no` is not a
boolean and `2e-4` is a number wherever one is expected.
"""

from typing import Any

import yaml

from schemas.errors import InputError, Key, Problem, quote

MAX_DEPTH = 20
MAX_VALUES = 100_000
MAX_CHARACTERS = 2 << 20
"""The most characters in all keys and values, where an alias counts each time that it is used."""


def parse(text: str, file: str) -> tuple[Any, dict[Key, int]]:
    """Returns the YAML's values and the line number of each key. Errors cite `file`."""
    lines: dict[Key, int] = {}
    size = 0

    def refuse(node: yaml.Node, message: str) -> InputError:
        return InputError(Problem(message, file, node.start_mark.line + 1))

    def text_of(node: yaml.ScalarNode) -> str:
        nonlocal size
        size += len(node.value)
        if size > MAX_CHARACTERS:
            message = f"its aliases expand to over {MAX_CHARACTERS:,} characters. Use fewer."
            raise refuse(node, message)
        return node.value

    def convert(node: yaml.Node, key: Key) -> Any:
        lines.setdefault(key, node.start_mark.line + 1)
        if len(key) > MAX_DEPTH:
            raise refuse(node, f"nested deeper than {MAX_DEPTH} levels. Flatten it.")
        if len(lines) > MAX_VALUES:
            raise refuse(node, f"more than {MAX_VALUES:,} values. Use globs for long lists.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else text_of(node)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*key, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise refuse(name, "a key must be a plain name.")
            child = (*key, text_of(name))
            if name.value in mapping:
                first = lines[child]
                raise refuse(name, f"{quote(name.value)} is already set on line {first}. Keep one.")
            lines[child] = name.start_mark.line + 1
            mapping[name.value] = convert(value, child)
        return mapping

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        advice = "Indent with spaces, and quote a value that holds `: ` or starts with `*` or `{`."
        message = f"not valid YAML: {error.problem}. {advice}"
        raise InputError(Problem(message, file, mark.line + 1 if mark else None)) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        message = "holds a character that YAML forbids. Save the file as UTF-8 text."
        raise InputError(Problem(message, file, line)) from None
    except RecursionError:
        raise InputError(Problem(f"nested deeper than {MAX_DEPTH} levels.", file)) from None
    return (None if root is None else convert(root, ())), lines
