"""Finds the files that a path, a glob, a URI or a folder names."""

import collections
import glob
import os
import re
from collections.abc import Sequence

from schemas.errors import InputError, Key, Problem
from schemas.sections import split_folders
from schemas.sections.base import is_uri
from trainer.io import storage

COLUMNAR = (".parquet", ".pq", ".arrow", ".feather")
MARKDOWN = (".md", ".markdown", ".mdx")
HTML = (".html", ".htm", ".xhtml")
_PLAIN = (".txt", ".text", ".rst")
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx")
# Spark writes _SUCCESS and _temporary/, and `datasets` leaves the results of `map` beside the data.
_NOT_DATA = re.compile(r"(^|/)_[^/=]*(/|$)|(^|/)cache-[^/]*\.arrow$")
_SYSTEM_FILES = re.compile(r"(?i)(^|/)(\.|~\$|__MACOSX/|thumbs\.db$|desktop\.ini$)")


def find_files(patterns: Sequence[str], key: Key, may_hold_splits: bool = False) -> dict[str, int]:
    """Returns the size of each file that matches. Every pattern must match at least one.

    A folder of Parquet or Arrow files stands for those. A folder of documents is one entry. A
    folder with a training split and a test split is refused, unless `may_hold_splits`.
    """
    # A corpus is not split, so its folders may have any names.
    may_hold_splits = may_hold_splits or key == ("data", "corpus")
    files: dict[str, int] = {}
    for pattern in patterns:
        files |= storage.match(pattern) or _in_folder(pattern, key, may_hold_splits)
    return files


def is_folder(path: str) -> bool:
    """Returns whether an entry of `find_files` is a folder of documents."""
    return path.endswith("/") if is_uri(path) else os.path.isdir(path)


def list_folder(folder: str) -> dict[str, int]:
    """Returns the size of each file below a folder, by its relative path. None is hidden."""
    root = folder.rstrip("/") + "/"
    if is_uri(folder):
        found = storage.match(f"{root}**")
    else:
        paths = glob.glob(f"{glob.escape(root)}**", recursive=True)
        found = {path: os.path.getsize(path) for path in sorted(paths) if os.path.isfile(path)}
    sizes = {path.removeprefix(root): size for path, size in found.items()}
    return {name: size for name, size in sizes.items() if not _SYSTEM_FILES.search(name)}


def suffix(name: str) -> str:
    """Returns a file's extension, or "" if what follows its last dot is a number or a hash."""
    found = os.path.splitext(name.lower().removesuffix(".gz"))[1]
    return found if re.fullmatch(r"\.[a-z][a-z0-9]{0,7}", found) else ""


def is_document(name: str) -> bool:
    """Returns whether a file in a folder of documents is one of them."""
    return suffix(name) in ("", *_PLAIN, *MARKDOWN, *HTML)


def _in_folder(folder: str, key: Key, may_hold_splits: bool) -> dict[str, int]:
    def refusal(message: str) -> InputError:
        return InputError(Problem(message, key=key))

    if not (is_uri(folder) or os.path.isdir(folder)):
        raise refusal(f"no file matches {folder}. Check the path.")
    sizes, root = list_folder(folder), folder.rstrip("/")
    if not sizes:
        raise refusal(f"no file matches {root}/*. Check the path.")
    parts = [own for own in sizes if suffix(own) in COLUMNAR and not _NOT_DATA.search(own)]
    documents = [own for own in sizes if is_document(own)]
    if may_hold_splits:
        # A manual may have a sample of data beside its pages. A data set has only a README or two.
        pages = sum(suffix(own) in (*MARKDOWN, *HTML) for own in documents)
        parts = [] if pages > len(parts) + 2 else parts
    tables = collections.Counter(own for own in map(suffix, sizes) if own in _TABLES)
    if not parts and len(documents) <= tables.total():
        example = f"{root}/*{tables.most_common(1)[0][0]}" if tables else None
        raise refusal(
            f"{folder} is a folder. Name its files: {example}"
            if example
            else f"{folder} has no text, Markdown, HTML, Parquet or Arrow file. Name another."
        )
    if not may_hold_splits and split_folders.has_splits(parts or documents):
        first = next(own for own in parts or documents if split_folders.split_of(own) == "train")
        raise refusal(
            f"{folder} holds several splits. Name the files of one, such as {root}/{first}."
        )
    if parts:
        return {f"{root}/{name}": sizes[name] for name in parts}
    return {f"{root}/" if is_uri(folder) else root: sum(sizes[name] for name in documents)}
