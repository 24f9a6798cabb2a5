"""Pushes the model of an earlier run, through the gate against what is in service now.

Nothing is read from the data files and nothing is trained. The steps after the Exporter run on
the outputs that the run left, and their new outputs are stored beside its record.
"""

import sys
import tempfile
import time
from typing import Any

from pydantic import ValidationError

from pipeline.experiments.project import Project, require_outputs
from pipeline.local import checksums, history, terminal
from pipeline.local.history import PastRun
from pipeline.local.outcome import Outcome, StepRun
from pipeline.local.progress import RunProgress
from pipeline.local.stages import showing_progress
from pipeline.local.summary import print_summary
from pipeline.scaffold import preflight
from pipeline.scaffold.push_checks import unwritable
from schemas.errors import InputError, Problem
from schemas.spec.root import Spec
from trainer.io.digests import code_digest

_RELEASE_KEYS = (("gate",), ("evaluate", "slices"), ("push", "to"), ("runtime", "mlflow"))
_ONNX_KEY = ("export", "max_drop")
"""A key for the release too, if the run has an ONNX model."""
_ALWAYS_RUN = ("BaselineScorer", "Evaluator", "Pusher", "Report")


def promote(project: Project, number: int | None) -> Outcome:
    """Judges a finished run again, and pushes its model if it passes.

    Args:
        project: The project. Its `gate`, `export.max_drop`, `evaluate.slices`, `push.to` and
            `runtime.mlflow` apply, unless the run had its own from `--set`.
        number: The run's number. By default it is the run that finished last.

    Returns:
        The outcome, also if the gate refused the model.

    Raises:
        InputError: If there is no such run, its outputs are gone, or the gate does not suit it.
        RunError: If another run uses the work folder, or pushes first.
    """
    work, out = project.work, terminal.console(sys.stderr)
    run = project.run(number)
    spec, renewed = release_spec(run, project)
    out.print(f"Promoting run {run.number}, of {run.finished_at[:16].replace('T', ' ')} UTC.")
    for key in renewed:
        out.print(f"{key} has changed since that run. Today's applies.")
    with work.entered():
        log = work.new_log()
        with showing_progress(log) as live:
            steps, folders = _release(spec, run, str(history.folder(work)), live)
        outcome = Outcome(steps, folders, log)
        outcome.number = run.number
        news = history.results(outcome) | {"pushed": outcome.push.version or run.pushed}
        history.write(run.model_copy(update=news), work)
    print_summary(outcome, spec.task, out)
    return outcome


def release_spec(run: PastRun, project: Project) -> tuple[Spec, list[str]]:
    """Returns the run's spec with today's keys for the release, and those of them that differ."""
    if others := [own for own in project.file.overridden if not _is_for_release(own)]:
        message = "cannot change in a promotion, which trains nothing. Give it to `weft run`."
        raise InputError(Problem(message, "--set", key=(others[0],)))
    project.require_secrets()
    values, today = run.model_copy(deep=True).spec, project.spec.model_dump(mode="json")
    renewed = []
    has_onnx = bool(values.get("export", {}).get("onnx"))
    for *sections, name in (*_RELEASE_KEYS, *[_ONNX_KEY] * has_onnx):
        key = ".".join([*sections, name])
        ours, theirs = (own[sections[0]] if sections else own for own in (values, today))
        is_kept = _is_set(key, run.overridden) and not _is_set(key, project.file.overridden)
        if not is_kept and ours.get(name) != theirs[name]:
            ours[name] = theirs[name]
            renewed.append(key)
    values["push"]["enabled"] = True
    try:
        spec = Spec.model_validate(values)
    except ValidationError as error:
        message = f"run {run.number} cannot be judged now: {error.errors()[0]['msg']}."
        raise InputError(Problem(message)) from None
    problems = [*preflight.misfits(spec), *unwritable(spec.push.to)]
    if spec.task.type != project.spec.task.type and "gate" in renewed:
        message = (
            f"run {run.number} is a {spec.task.type} model, and these rules are for "
            f"{project.spec.task.type}. Promote it with the spec that it was run with."
        )
        problems.append(Problem(message, key=("gate",)))
    if problems:
        raise InputError(*map(project.file.locate, problems))
    return spec, renewed


def _is_for_release(key: str) -> bool:
    # `name` chooses the work folder.
    keys = [".".join(own) for own in _RELEASE_KEYS] + ["runtime.env", "runtime.secrets"]
    return _is_set(key, [*keys, "name", "push"]) or key == ".".join(_ONNX_KEY)


def _is_set(key: str, overridden: list[str]) -> bool:
    return any(f"{own}.".startswith(f"{key}.") or key.startswith(f"{own}.") for own in overridden)


def _release(
    spec: Spec, run: PastRun, parent: str, live: RunProgress
) -> tuple[dict[str, StepRun], dict[str, str]]:
    """Runs the steps after the Exporter. Returns all the run's steps, and their named outputs."""
    require_outputs(run, ["model"])
    from components.base import direct
    from pipeline.graph.build import build_graph

    graph = build_graph(spec, None)
    nodes = graph.nodes[[node.id for node in graph.nodes].index("Exporter") + 1 :]
    names = {_source(channel): name for name, channel in graph.channels.items()}
    due = [node for node in nodes if not _still_holds(node, run)]
    read = {_source(channel) for node in due for channel in node.inputs.values()}
    require_outputs(run, (names[own] for own in read if own[0] not in {node.id for node in due}))

    steps = {name: StepRun(0.0, True, own.outputs, own.config) for name, own in run.steps.items()}
    folder = tempfile.mkdtemp(prefix=f"{run.number}-promoted-", dir=parent)
    for node in due:
        started = time.perf_counter()
        live.started(node.id)
        inputs = {
            name: direct.artifact_at(
                own.type, steps[own.producer_component_id].outputs[own.output_key]
            )
            for name, own in node.inputs.items()
        }
        made = direct.execute(node, inputs, f"{folder}/{node.id}")
        outputs = {name: artifact.uri for name, artifact in made.items()}
        for output in outputs.values():
            checksums.record_use(output, is_new=True)
        config = node.exec_properties["config"]
        steps[node.id] = StepRun(time.perf_counter() - started, False, outputs, config)
        live.finished(node.id, steps[node.id])
    folders = {
        name: steps[step].outputs[key] for (step, key), name in names.items() if step in steps
    }
    return steps, folders


def _source(channel: Any) -> tuple[str, str]:
    return channel.producer_component_id, channel.output_key


def _still_holds(node: Any, run: PastRun) -> bool:
    """Returns whether the run's own result of a step can be used, since nothing it reads is new."""
    before = run.steps.get(node.id)
    return bool(
        before
        and node.id not in _ALWAYS_RUN
        and before.config == node.exec_properties["config"]
        and run.code == code_digest()
        and all(map(checksums.is_intact, before.outputs.values()))
    )
