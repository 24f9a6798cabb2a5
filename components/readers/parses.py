"""Checks that a text's brackets make one binary tree: `( ( a cat ) sleeps )`."""

import re

from schemas.errors import counted

_REMEDY = "Write a binary parse, as in ( ( a cat ) sleeps )."


def check_parse(text: str) -> None:
    """Raises `ValueError` for a bad parse, with a message that follows the column's name."""
    opened, held = [0], [0]  # for each open bracket, its position and its children so far
    for token in re.finditer(r"[()]|[^\s()]+", text):
        place = token.start() + 1
        if token[0] == "(":
            opened.append(place)
            held.append(0)
            continue
        if token[0] == ")":
            if len(held) == 1:
                raise ValueError(
                    f"closes a bracket at character {place} that is not open. {_REMEDY}"
                )
            start, parts = opened.pop(), held.pop()
            if parts != 2:
                found = f"{counted(parts, 'part')} in the bracket at character {start}"
                raise ValueError(f"has {found}, not 2. {_REMEDY}")
        held[-1] += 1
    if len(held) > 1:
        raise ValueError(f"never closes the bracket at character {opened[-1]}. {_REMEDY}")
    if held[0] != 1:
        raise ValueError(f"has {counted(held[0], 'part')} outside all brackets, not 1. {_REMEDY}")
