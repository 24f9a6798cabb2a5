"""Checks before a push that a model server can load an export and gets the right outputs."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tensorflow.core.protobuf import saved_model_pb2

from components.release import operations, stock_server
from components.release.probes import (
    TOLERANCE,
    Probe,
    build_probes,
    check_from_faults,
    failed,
    wrong_rows,
    wrong_values,
)
from components.release.session_process import SessionProcess
from components.serving import session, tensors
from components.serving.tensors import Arrays
from components.serving.version import DEFAULT
from components.serving.warmup import Inputs, read_warmup
from schemas.artifacts.manifests import Check
from schemas.artifacts.onnx import ONNX_FOLDER
from schemas.errors import RunError, StoreError, counted, listing, unknown
from trainer.io import folders

SECONDS = 600
"""How long a process may take to load the export and to answer."""

Answers = Sequence[Arrays | str]
"""The outputs of each probe, or an error message in their place."""


def check_export(
    folder: str,
    inputs: Inputs,
    expected: Inputs,
    process: SessionProcess | None = None,
    probes: str = "",
) -> list[Check]:
    """Runs the serving checks on an export.

    Args:
        folder: The export's folder.
        inputs: The raw input columns for each signature.
        expected: The outputs that the trained model computed for those inputs.
        process: The process to load it in, if one has been started already.
        probes: The Exporter's folder of probes, which the checks of an int8 ONNX model need.

    Returns:
        The results. A bad export causes failed checks, not an exception, and the checks that cannot
        run after a failure are omitted.
    """
    if not inputs or inputs.keys() != expected.keys():
        raise ValueError("inputs and expected must name the same signatures, and at least one")
    with tempfile.TemporaryDirectory(prefix="weft-") as scratch:
        # Check a copy, as a push also copies, and TensorFlow Serving needs a numbered folder.
        copy = Path(scratch, "versions", "1")
        try:
            folders.copy(folder, str(copy))
            graph = _read_graph(copy)
        except StoreError:
            raise
        except Exception as error:
            return [failed("the export cannot be read", [session.reason(error)])]
        ran = _run_checks(copy, graph, inputs, expected, process)
        checks = [*_graph_checks(graph.graph_def), *ran]
        if (copy / ONNX_FOLDER).exists():
            from components.release.onnx_checks import check_onnx

            checks += check_onnx(str(copy), probes, graph.signature_def, inputs, expected)
        return checks


def _read_graph(folder: Path) -> Any:
    path = folder / "saved_model.pb"
    if not path.exists():
        raise ValueError(f"it has no {path.name}")
    for graph in saved_model_pb2.SavedModel.FromString(path.read_bytes()).meta_graphs:
        if set(graph.meta_info_def.tags) == {"serve"}:
            return graph
    raise ValueError('it has no graph with the tag "serve"')


def _graph_checks(graph: Any) -> Iterator[Check]:
    server = "TensorFlow Serving 2.14 to 2.20"
    if missing := operations.unlinked(graph):
        yield failed(f"not every release of {server} has these operations", [listing(missing)])
    else:
        yield Check(passed=True, reason=f"{server} has all of the export's operations")
    if compiled := operations.compiled(graph):
        yield failed("the stock server has XLA switched off, which these need", compiled)
    else:
        yield Check(passed=True, reason="nothing in the export needs XLA")


def _run_checks(
    copy: Path, graph: Any, inputs: Inputs, expected: Inputs, process: SessionProcess | None
) -> Iterator[Check]:
    try:
        asked = build_probes(graph.signature_def, inputs, expected)
    except (ValueError, TypeError) as error:
        yield failed("the export does not take the trainer's inputs", [session.reason(error)])
        return
    try:
        warmups, unreadable = _warmup_probes(copy, graph.signature_def), []
    except Exception as error:
        warmups, unreadable = [], [session.reason(error)]
    try:
        answers = _ask_session(copy, [*asked, *warmups], process)
    except RunError as error:
        yield failed("the export does not load in a tf.Session", [str(error)])
        return
    answers, replayed = answers[: len(asked)], answers[len(asked) :]
    yield Check(passed=True, reason="the export loads in a tf.Session without Weft's code")

    if faults := _errors(asked, answers):
        yield failed("the export fails to answer", faults)
    else:
        pairs = _answered(asked, answers)
        yield check_from_faults(
            "every output has one row for each input row",
            "an output does not have one row for each input row",
            (fault for pair in pairs for fault in wrong_rows(*pair)),
        )
        names = listing(sorted({question.signature for question in asked}))
        yield check_from_faults(
            f"the answers of {names} are the trainer's, within {TOLERANCE:g}",
            "the export's answers are not the trainer's",
            (fault for pair in pairs for fault in wrong_values(*pair)),
        )
    if warmups or unreadable:
        yield check_from_faults(
            f"{counted(len(warmups), 'warm-up request')} ran",
            "the warm-up would keep a server from loading the export",
            unreadable + _errors(warmups, replayed),
        )
    if shutil.which(stock_server.PROGRAM):
        yield _stock_check(copy.parent, asked)


def _warmup_probes(folder: Path, signatures: Any) -> list[Probe]:
    asked = []
    for method, request in read_warmup(str(folder)):
        if method == "predict":
            name = request.model_spec.signature_name or DEFAULT
            if name not in signatures:
                raise ValueError(unknown("signature", name, sorted(signatures)))
            asked.append(Probe(name, tensors.from_protos(request.inputs, signatures[name])))
    return asked


def _ask_session(copy: Path, asked: Sequence[Probe], process: SessionProcess | None) -> Answers:
    with process or SessionProcess() as own:
        return own.ask(copy, [(item.signature, dict(item.feeds)) for item in asked], SECONDS)


def _stock_check(base: Path, asked: Sequence[Probe]) -> Check:
    try:
        answers = stock_server.ask_stock_server(base, [question[:2] for question in asked], SECONDS)
    except (RunError, OSError) as error:
        return failed(f"{stock_server.PROGRAM} does not serve the export", [str(error)])
    differences = [fault for pair in _answered(asked, answers) for fault in wrong_values(*pair)]
    return check_from_faults(
        f"{stock_server.PROGRAM} gives the trainer's answers",
        f"{stock_server.PROGRAM} does not give the trainer's answers",
        _errors(asked, answers) + differences,
    )


def _errors(asked: Sequence[Probe], answers: Answers) -> list[str]:
    pairs = zip(asked, answers, strict=True)
    return [f"{item.signature}: {answer}" for item, answer in pairs if isinstance(answer, str)]


def _answered(asked: Sequence[Probe], answers: Answers) -> list[tuple[Probe, Arrays]]:
    pairs = zip(asked, answers, strict=True)
    return [(item, answer) for item, answer in pairs if not isinstance(answer, str)]
