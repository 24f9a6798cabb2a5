"""The functions that list, compare and promote a project's finished runs."""

import numbers
import os
from collections.abc import Mapping
from typing import Any

from weft.arguments import Path, Spec, optional_path, path_text, spec_source
from weft.client import call
from weft.errors import InputError, Problem
from weft.results import RunResult


def runs(
    spec: Spec, *, set: Mapping[str, Any] | None = None, workdir: Path | None = None
) -> list[dict[str, Any]]:
    """Lists the finished runs, as `weft runs --json` does.

    Args:
        spec: A path or a dict, as for `run`.
        set: Values that replace the spec's, as for `run`.
        workdir: The work folder, if `run` was given one.

    Returns:
        A dict for each run, the earliest first. It has the `run` number, `metrics`, `eval_rows`,
        `eval_set`, `blessed`, `pushed`, `report`, and the `settings` in which the runs differ.

    Raises:
        InputError: If the spec has a problem, or there is no finished run.
    """
    source = spec_source(spec, set)
    return call("experiments:runs", source=source, workdir=optional_path(workdir, "workdir"))


def promote(
    spec: Spec,
    run: int | RunResult | None = None,
    *,
    set: Mapping[str, Any] | None = None,
    workdir: Path | None = None,
    quiet: bool = False,
) -> RunResult:
    """Pushes an earlier run's model if it passes the gate now, as `weft promote` does.

    Args:
        spec: A path or a dict, as for `run`.
        run: The run, or its number. By default it is the one that finished last.
        set: Values that replace the spec's `gate`, `evaluate.slices` or `push.to`.
        workdir: The work folder, if `run` was given one.
        quiet: Whether to print nothing, instead of the progress and a summary.

    Returns:
        The result, as from `run`. If the gate refused the model, `pushed` is None.

    Raises:
        InputError: If there is no such run, or `clean` has deleted its outputs.
        RunError: If a run is using the work folder, or another one pushes first.
    """
    number = run.run if isinstance(run, RunResult) else run
    if isinstance(number, bool) or not isinstance(number, numbers.Integral | None):
        raise InputError(Problem(f"should be a run or its number. Got {run!r}.", "run"))
    reply = call(
        "experiments:promote",
        quiet=quiet,
        source=spec_source(spec, set),
        workdir=optional_path(workdir, "workdir"),
        number=None if number is None else int(number),
    )
    return RunResult.of(reply)


def compare(
    spec: Spec,
    first: int | RunResult | Path,
    second: int | RunResult | Path,
    *,
    set: Mapping[str, Any] | None = None,
    workdir: Path | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Judges two runs or versions on the spec's eval rows, as `weft compare` does.

    Args:
        spec: A path or a dict, as for `run`.
        first: A run or its number, a version such as `"v2"`, or a model's folder.
        second: The other model. A change is its value minus that of `first`.
        set: Values that replace the spec's, such as `{"data.eval": "new.csv"}`.
        workdir: The work folder, if `run` was given one.
        quiet: Whether to print nothing, instead of the progress and the comparison.

    Returns:
        What `weft compare --json` prints. In `metrics`, each metric has its `first` and `second`
        value and the `change` with its 95% interval. `fixed` and `broken` list the rows that only
        the second or only the first model gets right.

    Raises:
        InputError: If a model is not found, or does not suit the spec.
    """
    return call(
        "experiments:compare",
        quiet=quiet,
        source=spec_source(spec, set),
        workdir=optional_path(workdir, "workdir"),
        names=[_model_name(first, "first"), _model_name(second, "second")],
    )


def _model_name(model: object, argument: str) -> str:
    number = model.run if isinstance(model, RunResult) else model
    if isinstance(number, numbers.Integral) and not isinstance(number, bool):
        return str(number)
    name = path_text(model, argument)
    return name if isinstance(model, str) else os.path.abspath(name)
