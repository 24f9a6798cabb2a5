"""Recognises the files of `tag` and `answer` by what their cells hold."""

import collections
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from components.readers import lists
from components.readers.base import Reader, fold
from components.readers.spans import answers, entities
from components.readers.values import as_text
from pipeline.scaffold.inference.label_choice import Column
from pipeline.scaffold.inference.result import InferredSpec, Seen
from pipeline.scaffold.samples import by_usual_names, id_column, longest_columns, spellings
from schemas.sections.model import Model
from schemas.spans import split_tag
from schemas.tasks import TASKS

SPAN_TASKS = ("tag", "answer")
_ROWS = 1000
_MOST = 0.8

Row = Mapping[str, Any]


def infer_spans(task: str | None, seen: Seen, reader: Reader) -> InferredSpec | None:
    """Returns a spec if the rows have entities or answers, or if `task` says that they do."""
    if task not in (None, *SPAN_TASKS):
        return None
    head = itertools.islice(reader.read(reader.start), _ROWS)
    rows = [cells.values for cells in head if not cells.fault]
    if task != "tag" and (columns := _answer_columns(seen, rows, is_asked=bool(task))):
        return _drafted("answer", columns, seen)
    if task != "answer" and (columns := _tag_columns(seen, rows, is_asked=bool(task))):
        return _drafted("tag", columns, seen)
    if task == "answer":
        raise seen.refusal(
            "the columns question, context and answer (name them with --set "
            "data.columns.question=COLUMN and so on)"
        )
    if task == "tag":
        raise seen.refusal("a column of tags or of spans (name it with --label)")
    return None


def _drafted(task: str, columns: dict[str, Column], seen: Seen) -> InferredSpec:
    options = TASKS[task]
    free = [name for name in seen.sample if name not in columns.values()]
    if "id" not in columns and (own := id_column(seen.sample, free)):
        columns["id"] = own
    length = options.defaults.get("model", {}).get("max_length", Model().max_length)
    ordered = {name: columns[name] for name in options.role_names() if name in columns}
    values = {"max_length": length, **options.defaults["train"]}
    return InferredSpec(task, ordered, values, template="spans")


def _usual(task: str, seen: Seen) -> dict[str, Column]:
    roles = [role for role in TASKS[task].roles if role.kind not in ("weight", "id")]
    usual = by_usual_names(seen.sample, spellings(roles))
    return seen.named(usual, TASKS[task].role_names())


def _answer_columns(seen: Seen, rows: Sequence[Row], is_asked: bool) -> dict[str, Column] | None:
    columns = _usual("answer", seen)
    # Label Studio names the column of spans after its control.
    if "answer" not in columns and "label" in seen.known:
        columns["answer"] = seen.known["label"]
    if not columns.keys() >= {"question", "context", "answer"}:
        return None

    def is_quoted(row: Row) -> bool | None:
        context = as_text(row.get(str(columns["context"])))
        given = answers.listed(row.get(str(columns["answer"])), None, context)
        return given[0][0].strip().casefold() in context.casefold() if given else None

    # Answers such as yes and no, or a choice's letter, are labels.
    is_varied = len(set(seen.sample[str(columns["answer"])])) > min(5, len(rows) / 2)
    return columns if is_asked or (is_varied and _share(rows, is_quoted) > 0.5) else None


def _tag_columns(seen: Seen, rows: Sequence[Row], is_asked: bool) -> dict[str, Column] | None:
    usual = _usual("tag", seen)
    names = [str(usual["label"])] if "label" in seen.known else _likeliest_first(seen.sample)
    texts = [name for name in seen.sample if name != usual.get("label")]
    text = str(usual.get("text") or "".join(longest_columns(seen.sample, texts)))
    for name in (own for own in names if text and own != text):
        is_named = is_asked and name == usual.get("label")
        if is_named or _share(rows, lambda row: _marks_entities(row, name, text)) >= _MOST:  # noqa: B023
            return usual | {"text": text, "label": name}
    return None


def _likeliest_first(names: Iterable[str]) -> list[str]:
    usual = spellings(TASKS["tag"].roles)["label"]
    ranks = collections.defaultdict(lambda: len(usual), {own: n for n, own in enumerate(usual)})
    return sorted(names, key=lambda name: ranks[fold(name)])


def _marks_entities(row: Row, column: str, text: str) -> bool | None:
    """Returns whether a cell has spans, or a tag for each word. It is None for an empty one."""
    if not (found := entities.items(row.get(column))):
        return None
    if entities.are_spans(found):
        return all(map(entities.written, found))
    cells = (lists.parse_literal(row.get(name)) for name in (text, "tokens", "words"))
    words = next((own for own in cells if isinstance(own, list)), None)
    prefixes = [split_tag(as_text(own))[0] for own in found]
    if words is None:
        # Beside a plain text, a few bare names are the labels of the whole text.
        return all(prefixes) and len(found) == len(as_text(row.get(text)).split()) > 1
    is_named = fold(column) in spellings(TASKS["tag"].roles)["label"]
    # Bare names or numbers are tags only in a list, and a row of names has an `O` somewhere.
    is_list = isinstance(lists.parse_literal(row.get(column)), list)
    are_tags = any(prefixes) or all(isinstance(own, int) for own in found)
    return len(found) == len(words) and (all(prefixes) or (is_named and is_list and are_tags))


def _share(rows: Sequence[Row], holds: Callable[[Row], bool | None]) -> float:
    """Returns the share of the rows for which something holds, among those that tell."""

    def verdict(row: Row) -> bool | None:
        try:
            return holds(row)
        except ValueError:
            return False

    verdicts = [own for own in map(verdict, rows) if own is not None]
    return sum(verdicts) / max(len(verdicts), 1)
