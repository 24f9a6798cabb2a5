"""The functions that find wrong labels, and the rows to label next."""

import numbers
import os
from collections.abc import Mapping
from typing import Any

from weft.arguments import Path, Spec, input_rows, optional_path, path_text, spec_source
from weft.client import call
from weft.errors import InputError, Problem
from weft.model import Model


def audit(
    spec: Spec,
    *,
    output: Path | None = None,
    set: Mapping[str, Any] | None = None,
    workdir: Path | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Ranks the labelled rows by how likely the label is wrong, as `weft audit` does.

    Args:
        spec: A path or a dict, as for `run`.
        output: A file for the rows, such as `suspects.csv`.
        set: Values that replace the spec's, as for `run`.
        workdir: The work folder, which keeps the vectors for the next audit.
        quiet: Whether to print nothing, instead of the progress and the first findings.

    Returns:
        What `weft audit --json` prints. `rows` has a dict for each row, the worst first, and suits
        `pandas.DataFrame`. The other findings are `conflicts`, `near_duplicates`, `typos` and
        `confusable`. For a DataFrame, a row's `line` is its position, counted from 1.

    Raises:
        InputError: If the task has no labelled texts, or a file cannot be read or written.
    """
    return call(
        "labelling:audit",
        quiet=quiet,
        source=spec_source(spec, set),
        workdir=optional_path(workdir, "workdir"),
        output=optional_path(output, "output"),
    )


def suggest(
    model: Model | Path,
    rows: Any,
    *,
    count: int = 100,
    output: Path | None = None,
    encoding: str | None = None,
    quiet: bool = False,
) -> list[dict[str, Any]]:
    """Picks the unlabelled rows that are most worth labelling, as `weft suggest` does.

    Args:
        model: A classifier, its folder, or the folder above it.
        rows: A file or a glob; or a list of texts or dicts, a Series or a DataFrame.
        count: How many rows to pick.
        output: A file for the sheet, such as `next.csv`.
        encoding: The file's encoding. By default it is that of the training files.
        quiet: Whether to print nothing, instead of the progress and a summary.

    Returns:
        A dict for each row, the least sure first. It has the training files' columns with an empty
        label, the `suggested_label`, its `confidence`, and the row's `source`.

    Raises:
        InputError: If the model is no classifier, no row is left to label, or a file cannot be
            read or written.
    """
    if isinstance(count, bool) or not isinstance(count, numbers.Integral):
        raise InputError(Problem(f"should be a whole number. Got {count!r}.", "count"))
    is_file = isinstance(rows, str | os.PathLike)
    return call(
        "labelling:suggest",
        quiet=quiet,
        model=model.path if isinstance(model, Model) else path_text(model, "model"),
        pool=path_text(rows, "rows") if is_file else input_rows(rows),
        count=int(count),
        output=optional_path(output, "output"),
        encoding=encoding and str(encoding),
    )
