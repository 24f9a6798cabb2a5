"""Opens each table in a spec's `data` section with the roles that belong to it."""

import functools
from collections.abc import Sequence
from dataclasses import replace

from components.readers import triplets
from components.readers.aligned import Aligned
from components.readers.base import extension, fold
from components.readers.files import is_folder
from components.readers.formats import is_fasttext, is_plain_text, open_reader, starts_with_header
from components.readers.headers import IF_THERE_IS_NONE
from components.readers.table import Table, open_tables
from components.readers.trec import Qrels, Run
from schemas import roles
from schemas.errors import InputError, Problem
from schemas.roles import Role
from schemas.sections.data import UNLABELLED, Data, FileLayout

_ROLES = {"corpus": roles.CORPUS, "queries": roles.QUERIES, "candidates": roles.CANDIDATES}
_NEVER_TREC = (".csv", ".jsonl", ".ndjson", ".json", ".parquet", ".pq", ".xlsx", ".xlsm")


def open_data(data: Data, name: str, row_roles: Sequence[Role]) -> list[Table]:
    """Opens the files of one table.

    Args:
        data: The spec's `data` section.
        name: The table's key, such as "train" or "corpus".
        row_roles: The roles of the task's rows. They are not used if there is a corpus, because the
            splits then hold relevance judgments.
    """
    if name in ("corpus", "queries"):
        # Without judgments nothing refers to a document's id, so a hash of its text will do.
        key, *others = _ROLES[name]
        known = [replace(key, required=bool(data.queries)), *others]
        opener = functools.partial(open_texts, layout=data, wanted=known)
    elif name == "candidates" or data.corpus:
        opener = functools.partial(_open_references, layout=data, name=name)
    elif name == UNLABELLED:
        wanted = [role for role in row_roles if role.served or role.kind == "id"]
        opener = functools.partial(_open_unlabelled, layout=data, wanted=wanted)
    else:
        wanted = [role for role in row_roles if not (role.trains_only and name == "eval")]
        opener = functools.partial(
            _open_aligned if data.aligned else _open_rows, layout=data, wanted=wanted
        )
        if roles.DOCUMENT in wanted and roles.GRADE in wanted and not data.aligned:
            opener = functools.partial(_open_pairs, layout=data, wanted=wanted)
    return open_tables(data.tables[name], ("data", name), opener)


def _open_aligned(path: str, layout: Data, wanted: Sequence[Role]) -> Table:
    plain = layout.model_copy(update={"columns": {}})
    return Table(path, plain, wanted, Aligned(path, plain, layout.aligned))


def _open_rows(path: str, layout: FileLayout, wanted: Sequence[Role]) -> Table:
    if is_folder(path) and layout.format not in (None, "folder"):
        message = f"is a folder, and data.format is {layout.format}. Name its files: {path}/*"
        raise InputError(Problem(message, path))
    role = wanted[0]
    is_described = layout.format or layout.header or layout.delimiter
    if role.is_prose and is_plain_text(path) and not is_described:
        column = layout.column(role.name)
        if not column or not starts_with_header(path, layout.encoding, [column]):
            layout = layout.model_copy(update={"format": "documents"})
    return Table(path, layout, wanted)


def _open_pairs(path: str, layout: FileLayout, wanted: Sequence[Role]) -> Table:
    """Opens a search task's flat rows, which may have lists of positives and of negatives."""
    names = [
        own for role in wanted[:2] for own in (layout.column(role.name) or role.name, *role.aliases)
    ]
    reader = open_reader(path, layout, [*names, "anchor", "positive", "pos"])
    usual = triplets.find_columns(reader.names)
    if not {*map(fold, reader.names)}.isdisjoint(["document", *roles.DOCUMENT.aliases]):
        usual.pop("document", None)
    columns = usual | layout.columns
    given = columns.pop("negative", [])
    table = Table(path, layout.model_copy(update={"columns": columns}), wanted, reader)
    found = {role.name: column for role, column in table.columns.items()}
    key = ("data", "columns", "negative")
    negatives = [
        str(table.find(own, key)) for own in ([given] if isinstance(given, str) else given)
    ]
    if not negatives and not triplets.has_lists(reader, found["document"]):
        return table
    # Beside negatives, a column that happens to be called `score` or `label` is a teacher's.
    grade = found.get("label") if "label" in layout.columns or not negatives else None
    ids = [found["document_id"]] if "document_id" in found else []
    rows = triplets.Triplets(reader, found["document"], negatives, ids, grade)
    return Table(
        path, layout.model_copy(update={"columns": found | {"label": triplets.GRADE}}), wanted, rows
    )


def _open_unlabelled(path: str, layout: FileLayout, wanted: Sequence[Role]) -> Table:
    """Opens unlabelled data. Plain text without a header is read as one row per line."""
    name = wanted[0].name
    names = [layout.column(name) or name]
    if is_plain_text(path) and not starts_with_header(path, layout.encoding, names):
        layout = FileLayout(encoding=layout.encoding)
        layout = (
            layout if is_fasttext(path, layout) else layout.model_copy(update={"format": "lines"})
        )
    return Table(path, layout, wanted)


def open_texts(path: str, layout: FileLayout, wanted: Sequence[Role]) -> Table:
    """Opens a corpus or queries. Two columns without a header, as in MS MARCO, are id and text."""
    layout = layout.model_copy(update={"header": None})
    if is_folder(path):
        return Table(path, FileLayout(encoding=layout.encoding), wanted)
    try:
        return Table(path, layout, wanted)
    except InputError as failure:
        # `data.header` describes the judgments, so it is no remedy here.
        problems = (
            replace(p, message=p.message.removesuffix(IF_THERE_IS_NONE)) for p in failure.problems
        )
        error = InputError(*problems)
        bare = layout.model_copy(
            update={"header": [role.name for role in wanted[:2]], "columns": {}}
        )
        if extension(path) not in (".tsv", ".txt") or layout.columns.get(wanted[1].name):
            raise error from None
        table = Table(path, bare, wanted)
        first = next(table.rows(), None)
        # Ids usually contain a digit and column names seldom do, so this detects a header.
        if not first or first.fault or not any(map(str.isdigit, str(first.values[wanted[0].name]))):
            raise error from None
        return table


def _open_references(path: str, layout: FileLayout, name: str) -> Table:
    wanted = _ROLES.get(name, roles.JUDGMENTS)
    if name == "candidates":
        layout = layout.model_copy(update={"header": None})
    try:
        return Table(path, layout, wanted)
    except InputError as as_table:
        if extension(path) in _NEVER_TREC:
            raise
        plain = FileLayout(encoding=layout.encoding)
        try:
            reader = (Run if name == "candidates" else Qrels)(path, plain, [])
        except InputError as as_trec:
            raise (as_table if extension(path) == ".tsv" else as_trec) from None
        return Table(path, plain, wanted, reader)
