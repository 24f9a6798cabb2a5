"""The function that compares traffic with what a model was trained on."""

import os
from dataclasses import dataclass, field
from typing import Any

from weft.arguments import Path, input_rows, optional_path, path_text
from weft.client import call
from weft.model import Model
from weft.results import Report


@dataclass(frozen=True)
class DriftResult:
    """What `drift` found. A notebook displays its page.

    Attributes:
        drifted: Whether any aspect has drifted, for which `weft drift` exits with 3.
        aspects: By name, such as "text words": whether it `drifted`, its `distance`, the `noise`
            in that, its `p_value`, a `summary`, and the `shares` of some values before and now.
        warnings: What could not be compared, and why.
        report: The path of the page, or "" if none was written. Its `html` is the page itself.
        details: Everything that `weft drift --json` prints.
    """

    drifted: bool
    aspects: dict[str, dict[str, Any]] = field(repr=False)
    warnings: list[str]
    report: Report
    details: dict[str, Any] = field(repr=False)

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_()


def drift(
    model: Model | Path,
    rows: Any,
    *,
    reference: Any = None,
    since: str | None = None,
    output: Path | None = None,
    encoding: str | None = None,
    quiet: bool = False,
) -> DriftResult:
    """Compares rows with what a model was trained on, as `weft drift` does.

    Args:
        model: A model, its folder, or the folder above it.
        rows: The folder that `weft serve --record` wrote, a file or a glob; or a list of texts or
            dicts, a Series or a DataFrame.
        reference: Rows in any of those forms to compare with, in place of the training data.
        since: For a record, how far back to look, such as "24h" or "7d".
        output: A file for the page, such as `drift.html`.
        encoding: The files' encoding. By default it is that of the training files.
        quiet: Whether to print nothing, instead of the progress and the findings.

    Returns:
        The findings. Drift raises no error.

    Raises:
        InputError: If a file cannot be read or written, there are under 20 rows, or there is
            nothing to compare them with.
    """

    def source(given: Any, name: str) -> Any:
        return path_text(given, name) if isinstance(given, str | os.PathLike) else input_rows(given)

    reply = call(
        "labelling:drift",
        quiet=quiet,
        model=model.path if isinstance(model, Model) else path_text(model, "model"),
        engine=model.engine if isinstance(model, Model) else "tensorflow",
        rows=source(rows, "rows"),
        reference=None if reference is None else source(reference, "reference"),
        since=None if since is None else str(since),
        output=optional_path(output, "output"),
        encoding=encoding and str(encoding),
    )
    details, report = reply["details"], Report(reply["details"]["page"] or "")
    report.html = reply["html"]
    aspects = {own["name"]: own for own in details["aspects"]}
    return DriftResult(details["drifted"], aspects, details["warnings"], report, details)
