"""The spec's `data` section: where the rows are, and how their files are laid out."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from schemas.errors import InputError, Problem, quote, unknown
from schemas.sections import beir, split_folders
from schemas.sections.base import ONE_OR_MANY, Location, Names, Section, or_auto, resolve

Format = Literal[
    "csv",
    "tsv",
    "jsonl",
    "json",
    "parquet",
    "arrow",
    "xlsx",
    "fasttext",
    "conll",
    "lines",
    "documents",
    "folder",
]
UNLABELLED = "unlabelled"
USUAL_SHARE = 0.1


Files = Annotated[list[Location], Field(min_length=1), ONE_OR_MANY]


def _files_or_share(given: Any, info: ValidationInfo) -> list[str] | float:
    percent = isinstance(given, str) and given.endswith("%")
    try:
        share = float(given[:-1]) / 100 if percent else float(given)
    except (TypeError, ValueError):
        return TypeAdapter(Files).validate_python(given, context=info.context)
    if not 0 <= share < 1:
        raise ValueError(f"a share of the training rows is below 1, such as 0.1. Got {given}.")
    return share


FilesOrShare = Annotated[
    list[str] | float,
    BeforeValidator(_files_or_share, json_schema_input_type=str | list[str] | float),
]


def _check_role(name: str, info: ValidationInfo) -> str:
    task = info.context and info.context["task"]
    if task and name not in (names := task.role_names()):
        raise ValueError(unknown("role", name, names))
    return name


RoleName = Annotated[str, AfterValidator(_check_role)]


class FileLayout(Section):
    """How to read a table. Every key has a default that suits ordinary files."""

    columns: dict[RoleName, str | list[str]] = Field(default={})
    """`role: column`, by default the role's name. `label` may list one 0/1 column a label."""
    format: Format | None = None
    """By default, what the file's name says. `documents` is text with blank lines between rows."""
    header: list[str] | None = Field(default=None, min_length=1)
    """The column names of files that have no header row."""
    delimiter: str | None = None
    """By default the comma, semicolon or tab under which a header row holds the columns."""
    quoted: bool | None = None
    """Whether double quotes enclose cells. By default they do, except under a bare TSV header."""
    escape: str | None = None
    """In CSV and TSV, the character that makes a quote or delimiter after it ordinary text."""
    comment: str | None = Field(default=None, min_length=1)
    """In CSV and TSV, a row that starts with this is skipped."""
    sheet: str | None = None
    """The sheet of an Excel workbook to read. By default the one that has the columns."""
    encoding: str = "utf-8"
    """The encoding of every text file, such as `cp1252` or `utf-16`."""
    label_case: Literal["keep", "lower"] = "keep"
    """`lower` merges labels that differ only in letter case, which are otherwise an error."""
    label_decimals: Literal["auto", "keep", "drop"] = "auto"
    """`drop` reads the label `1.0` as `1`. So does `auto`, unless that would merge two labels."""
    label_names: list[str] | None = Field(default=None, min_length=2)
    """The names of the classes 0, 1, 2 and so on, or of the places in a vector of 0s and 1s."""
    no_label: Names = Field(default=[])
    """The values that mean "no label", such as `N/A` or "". Their rows are left out."""
    relabel: dict[str, str] = Field(default={})
    """Renames labels, as `old: new`, in the data and in the baseline. "" stands for no label."""
    offsets: Literal["auto", "characters", "utf16"] = "auto"
    """What the offsets of spans count. `auto` takes UTF-16 units in a row that they fit better."""

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, given: str) -> str:
        delimiter = "\t" if given in ("tab", r"\t") else given
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise ValueError(f'write one character, such as "|", or `tab`. Got {quote(given)}.')
        return delimiter

    @field_validator("columns", mode="before")
    @classmethod
    def _few_lists(cls, given: Any) -> Any:
        for role, named in given.items() if isinstance(given, dict) else ():
            if isinstance(named, str):
                continue
            is_list = isinstance(named, list) and all(isinstance(own, str) for own in named)
            if not is_list or role not in ("label", "negative"):
                raise ValueError(f"give {quote(role)} the name of one column. Got {quote(named)}.")
            if not named or len(set(named)) < len(named):
                raise ValueError(f"list each column of {quote(role)} once. Got {quote(named)}.")
        return given

    @field_validator("escape")
    @classmethod
    def _one_escape(cls, given: str | None) -> str | None:
        if given is not None and (len(given) != 1 or given in '",;\t\r\n'):
            message = "write one character that is no quote or delimiter, such as '\\'."
            raise ValueError(f"{message} Got {quote(given)}.")
        return given

    @field_validator("label_names")
    @classmethod
    def _distinct_names(cls, given: list[str] | None) -> list[str] | None:
        if given and len({name.strip() for name in given} - {""}) < len(given):
            raise ValueError("give each class a name of its own.")
        return given

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, given: str) -> str:
        try:
            "a".encode(given)
        except LookupError:
            raise ValueError(f"{quote(given)} is no text encoding. Try utf-8 or cp1252.") from None
        return codecs.lookup(given).name

    def column(self, role: str) -> str | None:
        """Returns the column that `columns` gives a role, unless it gives none or a list."""
        named = self.columns.get(role)
        return named if isinstance(named, str) else None

    @property
    def for_labels(self) -> "FileLayout":
        """Only the keys that change a label's name."""
        keys = {"relabel", "label_case", "label_decimals", "label_names"}
        return FileLayout(**self.model_dump(include=keys))

    def in_encoding(self, encoding: str | None) -> "FileLayout":
        """Applies a command's `--encoding`."""
        try:
            return FileLayout(**self.model_dump() | {"encoding": encoding or self.encoding})
        except ValueError:
            raise InputError(Problem("is no text encoding. Try cp1252.", "--encoding")) from None


def _train_or_corpus(schema: dict[str, Any]) -> None:
    schema["anyOf"] = [{"required": schema.pop("required")}, {"required": ["corpus"]}]


class Data(FileLayout):
    model_config = ConfigDict(json_schema_extra=_train_or_corpus)

    train: Annotated[list[Location], ONE_OR_MANY]
    """A file, folder, glob or URI, or a list, relative to the spec. A folder may hold splits.

    It is required, except that `retrieve` can make its queries from `corpus`.
    """
    eval: FilesOrShare = USUAL_SHARE
    """The rows that the gate judges: files, or a share of `train` chosen by hash."""
    validation: Annotated[list[str] | float | Literal["auto"], or_auto(FilesOrShare)] = USUAL_SHARE
    """The rows that choose the checkpoint: files, a share, or 0. `classify` has `auto`."""
    unlabelled: Files | None = None
    """Further rows to train on, with the answers of `train.teacher` in place of labels."""
    retired: Names = Field(default=[])
    """Labels that were dropped on purpose. The gate accepts their loss and skips their rows."""
    max_rejected: float = Field(default=0, ge=0, lt=1)
    """The share of rows that may be unusable before the run stops."""
    aligned: dict[RoleName, str] = Field(default={})
    """For one file for each role, matched line by line: `role: its mark in the file names`."""
    corpus: Files | None = None
    """For search: the documents. `train`, `validation` and `eval` then name judgments."""
    queries: Files | None = None
    """For search: the queries' ids and texts."""
    candidates: Files | None = None
    """For search: a TREC run file of the documents to rerank, or to draw negatives from."""

    @model_validator(mode="before")
    @classmethod
    def _folder_of_splits(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, dict) and given.get("corpus") and given.get("train") is None:
            return {**given, "train": []}
        train = given.get("train") if isinstance(given, dict) and info.context else None
        try:
            folder = resolve(train, info) if isinstance(train, str) else None
        except ValueError:
            return given  # `train` reports it, with its own line
        if folder and beir.is_beir(folder):
            return beir.expand(given, folder)
        return split_folders.expand(given, folder) if folder else given

    @model_validator(mode="after")
    def _leaves_rows(self) -> "Data":
        if not (self.train or self.corpus):
            raise ValueError("`train` is an empty list. Name the training files.")
        is_judged = bool(self.tables.keys() - self.collection.keys())
        if not is_judged and (self.queries or self.candidates):
            raise ValueError(
                "`queries` and `candidates` are of no use without judgments. Name those as "
                "`train`, `validation` or `eval`, or give `corpus` alone."
            )
        if is_judged and bool(self.corpus) != bool(self.queries):
            raise ValueError("`corpus` and `queries` go together. Give both, or flat rows.")
        if self.aligned and not 1 < len(set(self.aligned.values()) - {""}) == len(self.aligned):
            raise ValueError(
                "`aligned` needs a mark of its own for each role: {source: de, target: en}."
            )
        if self.eval == 0:
            raise ValueError("`eval` cannot be 0: the gate needs rows to judge.")
        if sum(self.shares.values()) >= 1:
            raise ValueError("the shares of `eval` and `validation` leave no rows to train on.")
        if isinstance(self.eval, list) and self.eval == self.validation:
            raise ValueError(
                "`validation` and `eval` name the same files, so the gate would judge the rows "
                "that chose the model. Make `validation` a share, such as 0.1."
            )
        return self

    @property
    def tables(self) -> dict[str, list[str]]:
        """The files of each table, under its key in this section."""
        given = {name: getattr(self, name) for name in ("train", "validation", "eval", UNLABELLED)}
        splits = {name: own for name, own in given.items() if own and isinstance(own, list)}
        return splits | self.collection

    @property
    def synthetic(self) -> list[str]:
        """The splits whose queries are made from the corpus, because no file judges them."""
        return [] if self.train else ["train", *(name for name, own in self.shares.items() if own)]

    @property
    def collection(self) -> dict[str, list[str]]:
        """The search tables that are not splits: the corpus, the queries and the candidates."""
        given = {"corpus": self.corpus, "queries": self.queries, "candidates": self.candidates}
        return {name: files for name, files in given.items() if files}

    @property
    def shares(self) -> dict[str, float]:
        """The splits that are cut from the `train` table."""
        validation = USUAL_SHARE if self.validation == "auto" else self.validation
        given = {"eval": self.eval, "validation": validation}
        return {name: share for name, share in given.items() if isinstance(share, float)}
