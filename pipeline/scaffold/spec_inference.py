"""Infers the task and the values of a first spec from a sample of the data."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from components.readers import triplets
from components.readers.base import Reader, fold
from components.readers.files import is_folder
from components.readers.formats import open_reader
from pipeline.scaffold.inference.corpus import infer_corpus, is_corpus_table
from pipeline.scaffold.inference.label_choice import Column
from pipeline.scaffold.inference.layout import infer_layout
from pipeline.scaffold.inference.result import InferredSpec, Seen
from pipeline.scaffold.inference.rows import MOST_NUMBERED_LABELS, infer_rows, infer_table
from pipeline.scaffold.inference.spans import infer_spans
from pipeline.scaffold.samples import (
    Sample,
    by_usual_names,
    has_fractions,
    is_running_text,
    is_text,
    longest_columns,
    named_roles,
    sample_of,
    spellings,
)
from schemas import roles
from schemas.errors import InputError, Problem, unknown
from schemas.sections import beir
from schemas.sections.data import FileLayout
from schemas.tasks import TASKS

_WITH_A_CORPUS = "weft init JUDGMENTS --corpus FILE --queries FILE"
_TELLING_ROLES = {"multimodal": {"query", "boxes"}, "evidence": {"claim", "evidence"}}


def infer_spec(
    path: str,
    layout: FileLayout,
    task: str | None,
    collection: dict[str, str] | None = None,
    others: Sequence[str] = (),
) -> InferredSpec:
    """Infers a spec from a file or a folder.

    Args:
        path: The data, or its first file.
        layout: What the user has said about the file, including any columns.
        task: The task, if the user has named one.
        collection: The files of `corpus` and `queries`, if the data are judgments.
        others: Further files of the same table.

    Raises:
        InputError: If the data cannot be read, or fit no task.
    """
    if task and task not in TASKS:
        raise InputError(Problem(unknown("task", task, TASKS), "--task"))
    source = TASKS[task].source if task else None
    if collection:
        if len(collection) < 2 or source not in (None, "search") or beir.is_beir(path):
            message = f"is for retrieve and rerank, and needs both options: {_WITH_A_CORPUS}"
            raise InputError(Problem(message, f"--{next(iter(collection))}"))
        return InferredSpec(task or "retrieve", {}, collection=collection)
    if beir.is_beir(path):
        if source not in (None, "search"):
            raise InputError(Problem(f"is no table, so it cannot train {task}. Name a file.", path))
        return InferredSpec(task or "retrieve", {})
    is_open = not (layout.format or layout.header or layout.delimiter or layout.columns)
    may_be_prose = source in (None, "documents") and is_open
    if layout.format in ("documents", "lines") or (
        may_be_prose and is_running_text(path, layout.encoding, bool(task))
    ):
        if source not in (None, "documents"):
            raise InputError(Problem(f"is plain text, so it cannot train {task}.", path))
        return _prose(task or "pretrain", {})

    found, notes = infer_layout(path, layout)
    readers = [open_reader(own, layout.model_copy(update=found), []) for own in (path, *others)]
    sample = sample_of(readers)
    seen = Seen(path, sample, _known(readers[0], layout, sample), "header" in found)
    drafted = infer_spans(task, seen, readers[0]) or _from_sample(task, seen)
    settings = {f"data.{key}": value for key, value in found.items()} | drafted.settings
    return replace(drafted, settings=settings, notes=[*notes, *drafted.notes])


def _known(reader: Reader, layout: FileLayout, sample: Sample) -> dict[str, Column]:
    """Returns the columns that the user or the file's format has given a role."""
    known: dict[str, Column] = {r: own for r, own in reader.usual.items() if own in sample}
    if len(reader.class_names) == 1 and (column := next(iter(reader.class_names))) in sample:
        known["label"] = column
    by_name = {fold(name): name for name in sample}
    by_place = {str(n): name for n, name in enumerate(reader.names, 1) if name in sample}

    def spelling(given: str, role: str) -> str:
        if found := given if given in sample else by_name.get(fold(given), by_place.get(given)):
            return found
        option = f"--{role}" if role in ("text", "label") else "--set"
        raise InputError(Problem(unknown("column", given, sample), option))

    for role, given in layout.columns.items():
        # One option can name several columns, unless one column has that very name.
        if isinstance(given, str) and role == "label" and "," in given and given not in sample:
            given = [own.strip() for own in given.split(",")]
        is_one = isinstance(given, str)
        known[role] = spelling(str(given), role) if is_one else [spelling(o, role) for o in given]
    return known


def _from_sample(task: str | None, seen: Seen) -> InferredSpec:
    sample, source = seen.sample, TASKS[task].source if task else None
    pairs = triplets.find_columns(list(sample)) | by_usual_names(sample, spellings(roles.PAIRS))
    are_ids = {"query_id", "document_id"} <= pairs.keys() and "query" not in pairs
    if are_ids and source in (None, "search") and not any(map(is_text, sample.values())):
        message = f"holds judgments. Name their texts too: {_WITH_A_CORPUS}"
        raise InputError(Problem(message, seen.path))
    if task == "retrieve" and is_folder(seen.path):
        return infer_corpus(seen)
    texts = [name for name, values in sample.items() if is_text(values)]
    # A file of MS MARCO's triplets, or of SimCSE's, has three texts and no usual names.
    is_three = (
        len(texts) == len(sample) == 3 and "label" not in seen.known and "document" not in pairs
    )
    is_numbered = len({re.sub(r"\d", "", name) for name in texts[:2]}) == 1
    if is_three and (source == "search" or (not task and is_numbered)):
        pairs = dict(zip(("query", "document", "negative"), texts, strict=True))
        note = "Unsure: the three texts are read as a query, a relevant and an irrelevant document."
        return _search(task or "retrieve", seen, pairs).changed({}, [note])
    if task == "retrieve" and "query" not in {*pairs, *seen.known} and is_corpus_table(seen):
        return infer_corpus(seen)
    is_search = {"query", "document"} <= {*pairs, *seen.known} and "text" not in seen.known
    if source == "search" or (not task and is_search):
        return _search(task or "retrieve", seen, pairs)
    if not task and is_folder(seen.path):
        return _folder(seen)
    task = task or _telling_task(seen)
    if task is None:
        drafted = infer_rows("classify", seen)
        label = drafted.columns["label"]
        if isinstance(label, list) or not _are_amounts(label, sample[label]):
            return drafted
        scores = infer_rows("regress", replace(seen, known=seen.known | drafted.columns))
        return replace(scores, notes=[*drafted.notes, *scores.notes])
    return (infer_table if task == "tabular" else _DRAFTS[TASKS[task].source])(task, seen)


def _telling_task(seen: Seen) -> str | None:
    """Returns the task that the columns' names and kinds call for, unless it is the usual one."""
    sample = seen.sample
    for task, names in _TELLING_ROLES.items():
        if named_roles(task, sample).keys() >= names:
            return task
    has_text = "text" in named_roles("classify", sample) | seen.known
    if not has_text and len(sample) > 3 and not any(map(is_text, sample.values())):
        return "tabular"
    return None


def _are_amounts(column: str, values: list[str]) -> bool:
    """Returns whether labels are quantities. A few with decimals, under such a name, are codes."""
    are_codes = re.search(r"code|icd|class|categor", fold(column)) or (
        len(set(values)) <= min(MOST_NUMBERED_LABELS, len(values) / 5) and _are_far_apart(values)
    )
    return fold(column) != "labels" and has_fractions(values) and not are_codes


def _are_far_apart(values: list[str]) -> bool:
    """Returns whether a few numbers are no scale, such as 250.1 and 401.9 but not 1.5 and 4."""
    return any(re.fullmatch(r"\d{3,}\.\d+", own) for own in set(values))


def _folder(seen: Seen) -> InferredSpec:
    labels = seen.sample.get("label", [""])
    if len(set(labels) - {""}) < 2 or labels.count("") > len(labels) / 5:
        return infer_corpus(seen)
    note = "Each subfolder is a label. To search the texts instead, give --task retrieve."
    # A file outside the subfolders is passed over, and so is no row without a label.
    return replace(infer_rows("classify", seen), settings={}).changed({}, [note])


def _search(task: str, seen: Seen, usual: Mapping[str, Column]) -> InferredSpec:
    columns = seen.named(usual, TASKS[task].role_names())
    if "negative" in columns and "label" not in seen.known:
        columns.pop("label", None)
    if not {"query", "document"} <= columns.keys():
        raise seen.refusal(
            "the columns query and document (name them with --set data.columns.query=COLUMN and "
            f"--set data.columns.document=COLUMN, or: {_WITH_A_CORPUS})"
        )
    return InferredSpec(task, columns)


def _documents(task: str, seen: Seen) -> InferredSpec:
    if not seen.sample:
        raise seen.refusal("a column of texts")
    named = seen.named(by_usual_names(seen.sample, spellings([roles.PROSE])), ["text"])
    return _prose(task, named or {"text": longest_columns(seen.sample, seen.sample)[0]})


def _prose(task: str, columns: dict[str, Column]) -> InferredSpec:
    return InferredSpec(task, columns, template=None if TASKS[task].has_encoder else "words")


_DRAFTS: dict[str, Callable[[str, Seen], InferredSpec]] = {
    "rows": infer_rows,
    "documents": _documents,
}
