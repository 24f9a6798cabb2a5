"""Finds the flaws of labelled data that show without a model: conflicting and misspelt labels."""

import collections
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from schemas.roles import Role

_SHORTEST_MISSPELT = 5
"""Shorter labels, such as `cat` and `car`, are one letter apart by chance."""
_LONGEST_MISSPELT = 60
_SENTENCE_MARKS = re.compile(r"""[.,;:!?¿¡"'‘’“”«»。、]+(?!\d)|[!?"']+""")


class Typo(NamedTuple):
    """A label that looks like a misspelling of a more common one."""

    label: str
    rows: int
    meant: str
    meant_rows: int


def label_role(roles: Iterable[Role]) -> Role | None:
    """Returns the role of the labels if the rows are texts with labels, and otherwise None."""
    chosen = list(roles)
    inputs = [role for role in chosen if role.served]
    labels = (role for role in chosen if role.name == "label" and role.is_category and not role.of)
    return next(labels, None) if inputs and all(role.is_text for role in inputs) else None


def plain_text(texts: Iterable[str]) -> str:
    """Returns a row's texts without differences of letter case, spacing and sentence marks."""
    folded = (unicodedata.normalize("NFKC", text).casefold() for text in texts)
    # A text of nothing but marks, such as "?", keeps them.
    return "\0".join(" ".join(_SENTENCE_MARKS.sub("", own).split()) or own for own in folded)


def conflicts(texts: Sequence[Hashable], labels: Sequence[str]) -> list[list[int]]:
    """Returns the row numbers of each text that has different labels, in the rows' order."""
    first: dict[Hashable, str] = {}
    disputed = {
        text
        for text, label in zip(texts, labels, strict=True)
        if first.setdefault(text, label) != label
    }
    groups = collections.defaultdict(list)
    for row, text in enumerate(texts):
        if text in disputed:
            groups[text].append(row)
    return list(groups.values())


def typos(counts: Mapping[str, int]) -> list[Typo]:
    """Returns the labels that look like a slip for another, given each label's number of rows.

    Two labels that differ only in case or separators always count. So does a label that is one
    letter or one swap away from a label with at least three times its rows.
    """
    # Two words are that close if they are equal once each has lost at most one letter.
    by_stem = collections.defaultdict(list)
    for label in sorted(counts, key=lambda own: (-counts[own], own)):
        for stem in _stems(label):
            by_stem[stem].append(label)
    meant: dict[str, str] = {}
    for commonest, *others in by_stem.values():
        for label in others:
            is_rare = 3 * counts[label] <= counts[commonest]
            is_slip = _joined(label) == _joined(commonest) or (
                is_rare and _codes(label) == _codes(commonest)
            )
            if is_slip and counts[commonest] >= counts[meant.get(label, label)]:
                meant[label] = commonest
    return [Typo(own, counts[own], meant[own], counts[meant[own]]) for own in sorted(meant)]


def _joined(label: str) -> str:
    """Drops the separators between letters. Beside a digit or at an end, one may be a sign."""
    return re.sub(r"(?<=[^\W\d_])[\s_./-]+(?=[^\W\d_])", "", label.casefold())


def _stems(label: str) -> set[str]:
    word = _joined(label)
    if not _SHORTEST_MISSPELT <= len(word) <= _LONGEST_MISSPELT:
        return {word}
    return {word, *(word[:at] + word[at + 1 :] for at in range(len(word)))}


def _codes(label: str) -> list[str]:
    """Returns the parts in which one character is the whole difference: `tier 2`, `plan_b`."""
    return re.findall(r"\d+|[+-]$|(?<![^\W_])[^\W\d_]{1,3}(?![^\W_])", label.casefold())
