"""TensorFlow Serving's inference methods: from a request to arrays, and back to a response."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from grpc import StatusCode

from components.serving import limits, tensors
from components.serving.description import DEFAULT, Description
from components.serving.engines import METHODS
from components.serving.errors import RequestError, invalid
from components.serving.tensors import Arrays
from schemas.errors import listing, quote, unknown
from trainer.io.serving_protos import classification_pb2, inference_pb2, predict_pb2, regression_pb2

_OUTPUTS = {"classify": {"classes", "scores"}, "regress": {"outputs"}}


class Run(NamedTuple):
    """One call of a signature."""

    signature: str
    feeds: Arrays

    @property
    def rows(self) -> int:
        return max((len(values) for values in self.feeds.values() if values.ndim), default=1)


class Query(NamedTuple):
    """A checked request. It does not keep the message, which may be far larger than its arrays."""

    runs: Sequence[Run]
    respond: Callable[..., Any]
    """Takes the outputs of each run, and returns the response."""


def predict(version: Description, request: Any) -> Query:
    name = request.model_spec.signature_name or DEFAULT
    signature = version.signature(name, StatusCode.FAILED_PRECONDITION)
    wanted: list[str] = []
    for key in request.output_filter or signature.outputs:
        if key not in signature.outputs:
            raise invalid(unknown("output", key, sorted(signature.outputs)))
        if key in wanted:
            raise invalid("output_filter names an output twice.")
        wanted.append(key)

    def respond(outputs: Arrays) -> Any:
        protos = {key: tensors.to_proto(outputs[key]) for key in wanted}
        return predict_pb2.PredictResponse(model_spec=version.spec(name), outputs=protos)

    return Query([Run(name, tensors.from_protos(request.inputs, signature))], respond)


def classify(version: Description, request: Any) -> Query:
    name = request.model_spec.signature_name

    def respond(outputs: Arrays) -> Any:
        response = classification_pb2.ClassificationResponse(model_spec=version.spec(name))
        _fill_classifications(response.result, outputs)
        return response

    return Query([example_run(version, "classify", name, request.input)], respond)


def regress(version: Description, request: Any) -> Query:
    name = request.model_spec.signature_name

    def respond(outputs: Arrays) -> Any:
        response = regression_pb2.RegressionResponse(model_spec=version.spec(name))
        _fill_regressions(response.result, outputs)
        return response

    return Query([example_run(version, "regress", name, request.input)], respond)


def multi_inference(version: Description, request: Any) -> Query:
    methods = {long: short for short, long in METHODS.items()}
    asked: dict[str, str] = {}
    runs = []
    for task in request.tasks:
        if (name := task.model_spec.signature_name or DEFAULT) in asked:
            raise invalid("Two tasks name the same signature.")
        if task.model_spec.name != request.tasks[0].model_spec.name:
            raise invalid("All tasks must name the same model.")
        if task.method_name not in methods:
            message = unknown("method_name", task.method_name, methods)
            raise RequestError(StatusCode.UNIMPLEMENTED, message)
        asked[name] = methods[task.method_name]
        runs.append(example_run(version, asked[name], name, request.input))

    def respond(*outputs: Arrays) -> Any:
        response = inference_pb2.MultiInferenceResponse()
        for (name, method), own in zip(asked.items(), outputs, strict=True):
            result = response.results.add(model_spec=version.spec(name))
            if method == "classify":
                _fill_classifications(result.classification_result, own)
            else:
                _fill_regressions(result.regression_result, own)
        return response

    return Query(runs, respond)


def example_run(version: Description, method: str, name: str, examples: Any) -> Run:
    """Checks a classify or regress request.

    Like TensorFlow Serving by default, it checks the signature's keys and not its method name.
    """

    def fits(signature: Any) -> bool:
        return set(signature.inputs) == {"inputs"} and set(signature.outputs) <= _OUTPUTS[method]

    if not fits(version.signature(name)):
        others = listing(quote(key) for key, found in version.signatures.items() if fits(found))
        remedy = f"Set signature_name to {others}." if others else "Use predict."
        raise invalid(f"The signature {quote(name or DEFAULT)} cannot {method}. {remedy}")
    return Run(name or DEFAULT, {"inputs": _serialised(examples)})


def classes_and_scores(outputs: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Returns a classify signature's outputs, each [rows, classes]. It may lack either."""
    shapes = {values.shape for values in outputs.values()}
    if len(shapes) > 1 or len(shape := shapes.pop()) != 2:
        raise invalid("The signature's classes and scores are not both [rows, classes].")
    classes = outputs.get("classes", np.broadcast_to(np.array(b"", object), shape))
    return classes, outputs.get("scores", np.zeros(shape)).astype(np.float32, copy=False)


def regressed(outputs: Arrays) -> np.ndarray:
    """Returns a regress signature's output as [rows]."""
    values = outputs["outputs"]
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise invalid("The signature's output is neither [rows] nor [rows, 1].")
    return values.ravel().astype(np.float32, copy=False)


def _fill_classifications(result: Any, outputs: Arrays) -> None:
    for labels, scores in zip(*classes_and_scores(outputs), strict=True):
        classes = result.classifications.add().classes
        for label, score in zip(labels.tolist(), scores.tolist(), strict=True):
            classes.add(label=label, score=score)


def _fill_regressions(result: Any, outputs: Arrays) -> None:
    for value in regressed(outputs).tolist():
        result.regressions.add(value=value)


def _serialised(given: Any) -> np.ndarray:
    shared = given.example_list_with_context
    examples = given.example_list.examples or shared.examples
    if not examples:
        raise invalid("The request has no examples.")
    limits.check_rows(len(examples))
    context = shared.context.SerializeToString()
    limits.check_bytes(len(context) * len(examples))
    # Concatenating two serialised messages merges them, and the later one's features win.
    return np.array([context + example.SerializeToString() for example in examples], object)
