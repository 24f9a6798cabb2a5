"""Finds labels that were probably not meant as they are read, by looking at all of them."""

import collections
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from components.readers import label_cells
from components.readers.survey import Survey, cited
from components.readers.values import as_name
from schemas.errors import InputError, Problem, counted, listing, quote
from schemas.roles import Role
from schemas.sections.data import FileLayout

_NO_LABEL = {
    *("nan", "null", "n/a", "n.a.", "#n/a", "#na", "<na>", "\\n", "nat", "(null)", "(blank)"),
    *("?", "??", "???", "-", "--", "---", "–", "—", "unlabeled", "unlabelled", "[]"),
}
_PERHAPS_NO_LABEL = {
    *("na", "none", "nil", "-1", "-100", "-999", ".", "unknown", "undefined", "missing"),
    *("no label", "no_label", "nolabel", "not labeled", "not labelled", "tbd", "todo", "unsup"),
}
_FEW_MISPLACED = 10
_LIST_MARKS = ",;|#\n\t，；、"
_NAME_MARKS = "/+&:\\^~*> "
"""These occur within names too, as in `very good`, so they need more evidence."""


@dataclass(frozen=True)
class Finding:
    """Something doubtful about the labels."""

    problem: Problem
    is_error: bool
    settings: dict[str, Any] = field(default_factory=dict)
    """The likeliest remedy, as values by dotted key."""
    note: str = ""
    """What that remedy means, for `weft init` to say."""


def check_labels(survey: Survey, layout: FileLayout, roles: Sequence[Role]) -> list[str]:
    """Returns warnings about the labels, or raises `InputError` if they are misread."""
    found = findings(survey, layout, roles)
    if errors := [own.problem for own in found if own.is_error]:
        raise InputError(*errors)
    return [str(own.problem) for own in found]


def findings(survey: Survey, layout: FileLayout, roles: Sequence[Role]) -> list[Finding]:
    """Returns what is doubtful. A label that the spec itself names is taken as meant."""
    role = next((own for own in roles if own.name == "label" and own.is_category), None)
    if role and role.kind == "entities":
        return list(_misplaced(survey, layout))
    if role is None or not survey.labels:
        return []
    meant = {*layout.relabel.values(), *(layout.label_names or ())}
    if isinstance(columns := layout.columns.get("label"), list):
        meant.update(columns)
    meant = {name.lower() for name in meant} if layout.label_case == "lower" else meant
    counts = {name: count for name, count in survey.labels.items() if name not in meant}
    return [
        *(list(_vectors(survey, counts, layout, role)) or _joined(survey, counts, role)),
        *_merged_numbers(survey, layout),
        *_no_labels(survey, counts, layout, role),
    ]


def _misplaced(survey: Survey, layout: FileLayout) -> Iterator[Finding]:
    """Finds a file whose offsets are wrong so often that they must count something else."""
    places = survey.misplaced
    if layout.offsets == "auto" and places.count >= max(_FEW_MISPLACED, survey.labelled / 3):
        message = (
            f"{counted(places.count, 'row')} have a span that is out of range or cuts a word: "
            f"{places}. Offsets count characters from 0, and the end is the first one after the "
            "span. If entities are parts of words, set task.whole_words: false. To go on with the "
            "spans widened or left out, set data.offsets: characters."
        )
        yield Finding(Problem(message, *places.first[0]), True)


def _joining_mark(counts: Mapping[str, int]) -> tuple[str, float] | None:
    """Returns a character that seems to join labels, and the share of parts that occur alone."""
    for mark in _LIST_MARKS + _NAME_MARKS:
        split = {name: _parts(name, mark) for name in counts if mark in name}
        joined = {name: parts for name, parts in split.items() if len(parts) > 1}
        parts = collections.Counter[str]()
        for name, own in joined.items():
            parts.update(dict.fromkeys(own, counts[name]))
        if not parts:
            continue
        share = sum(count for part, count in parts.items() if part in counts) / parts.total()
        if mark in _LIST_MARKS:
            is_likely = share == 1 or (len(joined) > 1 and share > 0.4) or len(parts) < len(joined)
        else:
            is_likely = (share == 1 and mark != " ") or (len(joined) > 1 and share > 0.7)
        if is_likely:
            return mark, share
    return None


def _parts(name: str, mark: str) -> list[str]:
    return list(filter(None, (part.strip() for part in name.strip("[]{}").split(mark))))


def _joined(survey: Survey, counts: Mapping[str, int], role: Role) -> Iterator[Finding]:
    if not (found := _joining_mark(counts)):
        return
    mark, share = found
    example = max((name for name in counts if len(_parts(name, mark)) > 1), key=counts.__getitem__)
    is_multi, marks = role.kind == "categories", role.separators + mark
    keys = f"task.separators: {json.dumps(marks, ensure_ascii=False)}"
    keys = keys if is_multi else f"task.multi_label: true and {keys}"
    message = (
        f"the label {quote(example)} looks like several, joined by {quote(mark)}. To split them, "
        f"set {keys}. If such a name is one label, map it to itself in data.relabel."
    )
    yield Finding(
        Problem(message, *survey.first_seen[example]),
        is_multi and share > 0.7,
        {"task.multi_label": True, "task.separators": marks},
        f"A cell such as {quote(example)} is read as several labels.",
    )


def _vectors(
    survey: Survey, counts: Mapping[str, int], layout: FileLayout, role: Role
) -> Iterator[Finding]:
    first = next(iter(survey.labels))
    place, is_multi = survey.first_seen[first], role.kind == "categories"
    is_constant = is_multi and list(survey.labels.values()) == [survey.labelled] * 2
    if is_constant and label_cells.bits(list(survey.labels)):
        # Read as lists of classes, [1, 0] and [0, 1] are the same.
        message = (
            f"each cell is a vector with a 0 or 1 for each label. {label_cells.NAME_THE_PLACES}"
        )
        yield Finding(Problem(message, *place), True)
    elif is_constant and layout.label_names and survey.labelled > 1:
        message = "every row has the same two labels. Give data.label_names a name for each place."
        yield Finding(Problem(message, *place), set(survey.labels) == set(layout.label_names[:2]))
    vectors = {name: label_cells.bits(name) for name in counts if name.lower() not in _NO_LABEL}
    if (
        len(vectors) > 1
        and all(vectors.values())
        and len({len(v or ()) for v in vectors.values()}) == 1
    ):
        name = next(iter(vectors))
        message = f"the label {quote(name)} is a vector with a 0 or 1 for each label. "
        message += label_cells.NAME_THE_PLACES
        # As one label, 01 or 10 may well be a code.
        yield Finding(Problem(message, *survey.first_seen[name]), is_multi or not name.isdigit())


def _merged_numbers(survey: Survey, layout: FileLayout) -> Iterator[Finding]:
    """Finds spellings such as 250.0 and 250.00, which are both read as 250."""
    if layout.label_decimals != "auto":
        return
    groups = collections.defaultdict(list)
    for (text, table), place in sorted(survey.numbers.items(), key=lambda item: str(item[1])):
        if text not in layout.relabel:
            groups[as_name(text)].append((text, table, place))
    has_codes = any(re.fullmatch(r"\w+[.,]\d+", name) for name in survey.labels)
    found = []
    for name, spellings in groups.items():
        text, table, place = spellings[0]
        for other, its_table, its_place in spellings[1:]:
            # pandas writes the 1 of one file as 1.0 in another, if that one has an empty cell.
            are_decimals = name not in (text, other) and len(text) != len(other)
            if other != text and (are_decimals or has_codes or its_table == table):
                found.append((are_decimals or has_codes, text, place, other, its_place))
    if found:
        is_error, text, place, other, its_place = max(found, key=lambda own: own[0])
        message = (
            f"the label {quote(other)} and the label {quote(text)} at {cited(place)} are both read "
            f"as {quote(as_name(text))}. Set data.label_decimals: keep to tell them apart, or drop "
            "to merge them."
        )
        note = f"The labels {quote(text)} and {quote(other)} are " + (
            "two." if is_error else "one."
        )
        setting = {"data.label_decimals": "keep" if is_error else "drop"}
        yield Finding(Problem(message, *its_place), is_error, setting, note)
    elif has_codes and (cut := [own[0] for name, own in groups.items() if own[0][0] != name]):
        text, _, place = cut[0]
        message = (
            f"the label {quote(text)} is read as {quote(as_name(text))}, though others have "
            "decimals. Set data.label_decimals: keep to read it as it is written, or drop."
        )
        note = f"The label {quote(text)} keeps its decimals."
        yield Finding(Problem(message, *place), False, {"data.label_decimals": "keep"}, note)


def _no_labels(
    survey: Survey, counts: Mapping[str, int], layout: FileLayout, role: Role
) -> Iterator[Finding]:
    found = [
        name
        for name in counts
        if name.casefold() in _NO_LABEL | _PERHAPS_NO_LABEL and not _is_on_a_scale(name, counts)
    ]
    if not found:
        return
    sure = [name for name in found if name.casefold() in _NO_LABEL]
    rows = counted(sum(counts[name] for name in found), "row")
    values = json.dumps([*layout.no_label, *found], ensure_ascii=False)
    message = (
        f'{listing(map(quote, found))} may mean "no label", and is read as the label of {rows}. To '
        f"leave those out, set data.no_label: {values}. If it is a label, map it to itself in "
        "data.relabel."
    )
    settings: dict[str, Any] = {"data.no_label": [*layout.no_label, *sure]}
    note = f"Rows with the label {listing(map(quote, sure))} are left out."
    if role.kind == "categories":
        message += ' If it means that none of the labels applies, map it to "" there.'
        settings = {"data.relabel": layout.relabel | dict.fromkeys(sure, "")}
        note = f"{listing(map(quote, sure))} is read as none of the labels."
    place = survey.first_seen[(sure or found)[0]]
    yield Finding(Problem(message, *place), bool(sure), settings if sure else {}, note)


def _is_on_a_scale(name: str, names: Mapping[str, int]) -> bool:
    """Returns whether the label is the negative end of a scale, such as - and +, or -1 and 1."""
    if name == "-1":
        return "-2" in names or set(names) in ({"-1", "1"}, {"-1", "+1"})
    return name in ("-", "--") and "+" in names
