"""One function for each command that works on a spec or on a folder of versions."""

import numbers
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from weft.arguments import Path, Spec, optional_path, override_texts, path_text, spec_source
from weft.client import call
from weft.errors import InputError, Problem
from weft.results import (
    CheckResult,
    DoctorResult,
    InitResult,
    Report,
    RollbackResult,
    RunResult,
    Verdict,
)


def run(
    spec: Spec,
    *,
    set: Mapping[str, Any] | None = None,
    workdir: Path | None = None,
    quiet: bool = False,
    push: bool = True,
) -> RunResult:
    """Trains and evaluates a model, and pushes it if it passes the gate, as `weft run` does.

    Args:
        spec: The path of a YAML file, or a dict with the same keys. Relative paths in it start at
            the file's folder, or for a dict at the current folder. `data.train` and the other
            tables may be DataFrames.
        set: Values that replace the spec's, by dotted key, such as `{"train.epochs": 1}`.
        workdir: The work folder. By default it is `.weft/NAME` beside the spec.
        quiet: Whether to print nothing, instead of the progress and a summary.
        push: If false, the model is judged and reported on, and left for `promote`.

    Returns:
        The result. If the gate refused the model, `pushed` is None and `verdict` says why.

    Raises:
        InputError: If the spec or the data has a problem.
        RunError: If a step fails for another reason.
        KeyboardInterrupt: After an interrupt, once the run has stopped. The same call resumes it.
    """
    source = spec_source(spec, set)
    if not push:
        source["overrides"]["push.enabled"] = "false"
    reply = call(
        "commands:run",
        quiet=quiet,
        source=source,
        workdir=optional_path(workdir, "workdir"),
    )
    if reply is None:
        return RunResult(None, {}, Verdict(False, ()), Report(), [], {}, is_chief=False)
    return RunResult.of(reply)


def check(spec: Spec, *, set: Mapping[str, Any] | None = None) -> CheckResult:
    """Checks a spec and the first rows of its data, as `weft check` does.

    Args:
        spec: A path or a dict, as for `run`.
        set: Values that replace the spec's, as for `run`.

    Returns:
        The spec with all its defaults, and any warnings.

    Raises:
        InputError: With every problem that was found.
    """
    return CheckResult(**call("commands:check", quiet=True, source=spec_source(spec, set)))


def doctor(
    spec: Spec | None = None, *, set: Mapping[str, Any] | None = None, workdir: Path | None = None
) -> DoctorResult:
    """Describes and checks this machine, and what a spec needs to reach, as `weft doctor` does.

    Args:
        spec: A path or a dict, as for `run`. Without one, only the machine is checked.
        set: Values that replace the spec's, as for `run`.
        workdir: The work folder, if `run` is to be given one.

    Returns:
        The findings. A fault is one of them, and raises no error.

    Raises:
        InputError: If `set` or `workdir` is given without a spec.
    """
    if spec is None and (set or workdir):
        raise InputError(Problem("`set` and `workdir` apply to a spec. Name one."))
    of_spec = {} if spec is None else {"source": spec_source(spec, set)}
    folder = optional_path(workdir, "workdir")
    return DoctorResult(**call("commands:doctor", quiet=True, workdir=folder, **of_spec))


def init(
    data: Path,
    *,
    task: str | None = None,
    corpus: Path | None = None,
    queries: Path | None = None,
    output: Path | None = None,
    encoding: str = "utf-8",
    force: bool = False,
    text: str | None = None,
    label: str | Sequence[str] = (),
    format: str | None = None,
    set: Mapping[str, Any] | None = None,
) -> InitResult:
    """Looks at a data file and writes a first spec for it, as `weft init` does.

    Args:
        data: A table, a text file, a folder or a glob.
        task: The task's name. By default it is inferred from the data.
        corpus: The table of documents, if `data` holds relevance judgments.
        queries: The table of queries for those judgments.
        output: The spec to write. By default it is named after `data`, in the current folder.
        encoding: The encoding of the data file.
        force: Whether to replace files that exist.
        text: The column of texts. By default it is inferred.
        label: The column of labels, or a list with a column of 0s and 1s for each label.
        format: The file's format, if its name does not say it.
        set: Further keys on how to read the file, such as `{"data.sheet": "May"}`.

    Returns:
        The paths that were written, and the task.

    Raises:
        InputError: If the data cannot be read or fits no task, or a file exists already.
    """
    tables = {"corpus": corpus, "queries": queries}
    written = call(
        "commands:init",
        data=path_text(data, "data"),
        output=optional_path(output, "output"),
        encoding=str(encoding),
        force=bool(force),
        task=task and str(task),
        collection={key: path_text(own, key) for key, own in tables.items() if own is not None},
        text=text and str(text),
        label=[label] if isinstance(label, str) else list(map(str, label or ())),
        format=format and str(format),
        overrides=override_texts(set),
    )
    return InitResult(**written)


def versions(folder: Path) -> list[dict[str, Any]]:
    """Lists the pushed versions, as `weft versions --json` does.

    Args:
        folder: The folder that was pushed to, such as `serving/tickets`.

    Returns:
        A dict for each version, lowest first. It has the `version` number, `in_service`, and
        `release`, which holds the version's metrics, spec and data checksums. In an object store,
        one whose push is under way or was killed also has `unfinished`.

    Raises:
        InputError: If the folder holds no version.
    """
    return call("commands:versions", base=path_text(folder, "folder"))


def rollback(folder: Path, to: int | None = None) -> RollbackResult:
    """Puts an earlier version back into service under a new number, as `weft rollback` does.

    Args:
        folder: The folder that was pushed to.
        to: The version to restore. By default it is the one before the version in service.

    Returns:
        The new version, and the one that it restores.

    Raises:
        InputError: If there is no such version, it is damaged, or its model is in service already.
    """
    if isinstance(to, bool) or not isinstance(to, numbers.Integral | None):
        raise InputError(Problem(f"should be a version's number. Got {to!r}.", "to"))
    number = None if to is None else int(to)
    reply = call("commands:rollback", base=path_text(folder, "folder"), to=number)
    for message in reply.pop("warnings"):
        warnings.warn(message, stacklevel=2)
    return RollbackResult(**reply)


def clean(
    spec: Spec,
    *,
    set: Mapping[str, Any] | None = None,
    workdir: Path | None = None,
    all: bool = False,
    dry_run: bool = False,
) -> None:
    """Deletes the outputs of earlier runs and prints what that freed, as `weft clean` does.

    Pushed versions, reports and logs stay.

    Args:
        spec: A path or a dict, as for `run`.
        set: Values that replace the spec's, as for `run`.
        workdir: The work folder, if `run` was given one.
        all: Whether to delete the last run's outputs and the checkpoints too.
        dry_run: Whether only to list what would be deleted.

    Raises:
        InputError: If the spec has a problem, or its outputs are on an object store.
        RunError: If a run is using the work folder.
    """
    call(
        "commands:clean",
        source=spec_source(spec, set),
        workdir=optional_path(workdir, "workdir"),
        everything=bool(all),
        dry_run=bool(dry_run),
    )


def compile(
    spec: Spec,
    target: Literal["kubeflow", "vertex"],
    *,
    set: Mapping[str, Any] | None = None,
    output: Path | None = None,
) -> str:
    """Writes the pipeline definition for a cluster, as `weft compile` does. It reads no data.

    Args:
        spec: A path or a dict, as for `run`. Its tables must be files that the cluster can read.
        target: The system that is to run the definition.
        set: Values that replace the spec's, as for `run`.
        output: The file to write. By default it is named after the spec and the target.

    Returns:
        The path of the definition.

    Raises:
        InputError: If the spec cannot run on that target, or the file cannot be written.
    """
    source, path = spec_source(spec, set), optional_path(output, "output")
    return call("commands:compile_spec", source=source, target=str(target), output=path)


def submit(
    spec: Spec,
    host: str,
    *,
    set: Mapping[str, Any] | None = None,
    schedule: str | None = None,
    experiment: str | None = None,
    namespace: str | None = None,
    service_account: str | None = None,
) -> str:
    """Starts a spec on Kubeflow, once or on a schedule, as `weft submit` does.

    The environment variable `WEFT_KUBEFLOW_TOKEN` may hold a token.

    Args:
        spec: A path or a dict, as for `compile`.
        host: The URL of the Kubeflow Pipelines server.
        set: Values that replace the spec's, as for `run`.
        schedule: A cron line that repeats the run, such as `"0 3 * * 1"`.
        experiment: The experiment's name. By default it is the spec's name.
        namespace: The namespace, on a server with several users.
        service_account: The service account of the steps' pods.

    Returns:
        The URL of the run's page.

    Raises:
        InputError: If the spec cannot run on Kubeflow, or an argument is malformed.
        RunError: If the server cannot be reached, or refuses the run.
    """
    return call(
        "commands:submit",
        source=spec_source(spec, set),
        host=str(host),
        schedule=schedule and str(schedule),
        experiment=experiment and str(experiment),
        namespace=namespace and str(namespace),
        service_account=service_account and str(service_account),
    )
