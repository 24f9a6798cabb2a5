"""One loaded model version, with TensorFlow Serving's inference methods."""

import json
import os
from collections.abc import Collection
from typing import Any

import numpy as np
from google.protobuf import struct_pb2
from grpc import StatusCode

from components.serving import engines, limits, tensors
from components.serving.batching import Batcher
from components.serving.engines import METHODS
from components.serving.errors import RequestError, invalid
from components.serving.tensors import Arrays
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import listing, quote, unknown
from trainer.io import storage
from trainer.io.serving_protos import (
    classification_pb2,
    get_model_metadata_pb2,
    inference_pb2,
    model_pb2,
    predict_pb2,
    regression_pb2,
)

DEFAULT = "serving_default"
METADATA_FIELDS = ("signature_def", "labels")
_OUTPUTS = {"classify": {"classes", "scores"}, "regress": {"outputs"}}


class Version:
    """A loaded export. Open requests refer to it, so it is freed only when the last one ends."""

    def __init__(
        self, model: str, number: int, folder: str, engine: str = engines.TENSORFLOW
    ) -> None:
        self.model, self.number = model, number
        self._session = engines.load(engine, folder)
        # The operations that set up tables and assets are stored as signatures without inputs.
        self.signatures = {
            name: signature
            for name, signature in sorted(self._session.signatures.items())
            if signature.inputs
        }
        if not self.signatures:
            raise invalid("it has no signature to serve")
        self._by_row = {name for name, found in self.signatures.items() if _is_by_row(found)}
        self._batcher = Batcher(self._session.run)
        self._labels = _stored_labels(folder)

    def signature(self, name: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> Any:
        if (name or DEFAULT) not in self.signatures:
            raise RequestError(code, unknown("signature", name or DEFAULT, self.signatures))
        return self.signatures[name or DEFAULT]

    async def answer(self, name: str, feeds: Arrays) -> Arrays:
        name = name or DEFAULT
        tensors.check_shapes(feeds, self.signatures[name])
        return await self._batcher.answer(name, feeds, name in self._by_row)

    async def predict(self, request: Any) -> Any:
        name = request.model_spec.signature_name or DEFAULT
        signature = self.signature(name, StatusCode.FAILED_PRECONDITION)
        wanted = list(request.output_filter or signature.outputs)
        for key in wanted:
            if key not in signature.outputs:
                raise invalid(unknown("output", key, sorted(signature.outputs)))
        if len(set(wanted)) < len(wanted):
            raise invalid("output_filter names an output twice.")
        outputs = await self.answer(name, tensors.from_protos(request.inputs, signature))
        protos = {key: tensors.to_proto(outputs[key]) for key in wanted}
        return predict_pb2.PredictResponse(model_spec=self._spec(name), outputs=protos)

    async def classify(self, request: Any) -> Any:
        name = request.model_spec.signature_name
        result = await self._classifications(name, request.input)
        return classification_pb2.ClassificationResponse(model_spec=self._spec(name), result=result)

    async def regress(self, request: Any) -> Any:
        name = request.model_spec.signature_name
        result = await self._regressions(name, request.input)
        return regression_pb2.RegressionResponse(model_spec=self._spec(name), result=result)

    async def multi_inference(self, request: Any) -> Any:
        names = [task.model_spec.signature_name or DEFAULT for task in request.tasks]
        if len(set(names)) < len(names):
            raise invalid("Two tasks name the same signature.")
        if len({task.model_spec.name for task in request.tasks}) > 1:
            raise invalid("All tasks must name the same model.")
        response = inference_pb2.MultiInferenceResponse()
        for name, task in zip(names, request.tasks, strict=True):
            if task.method_name == METHODS["classify"]:
                result = {"classification_result": await self._classifications(name, request.input)}
            elif task.method_name == METHODS["regress"]:
                result = {"regression_result": await self._regressions(name, request.input)}
            else:
                message = unknown("method_name", task.method_name, METHODS.values())
                raise RequestError(StatusCode.UNIMPLEMENTED, message)
            response.results.add(model_spec=self._spec(name), **result)
        return response

    def metadata(self, fields: Collection[str] = METADATA_FIELDS) -> Any:
        """Returns the signatures, and the label names in the order of `probabilities`."""
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=self._spec(""))
        signatures = get_model_metadata_pb2.SignatureDefMap(
            signature_def=dict(self._session.signatures)
        )
        if "signature_def" in fields:
            response.metadata["signature_def"].Pack(signatures)
        if "labels" in fields and self._labels:
            labels = struct_pb2.ListValue()
            labels.extend(self._labels)
            response.metadata["labels"].Pack(labels)
        return response

    def _spec(self, signature: str) -> Any:
        version = {"value": self.number}
        return model_pb2.ModelSpec(name=self.model, version=version, signature_name=signature)

    async def _classifications(self, name: str, examples: Any) -> Any:
        outputs = await self._answer_examples("classify", name, examples)
        shapes = {values.shape for values in outputs.values()}
        if len(shapes) > 1 or len(shape := shapes.pop()) != 2:
            raise invalid("The signature's classes and scores are not both [rows, classes].")
        labels = outputs.get("classes", np.full(shape, b"", object)).tolist()
        scores = outputs.get("scores", np.zeros(shape)).tolist()
        result = classification_pb2.ClassificationResult()
        for row in zip(labels, scores, strict=True):
            classes = result.classifications.add().classes
            for label, score in zip(*row, strict=True):
                classes.add(label=label, score=score)
        return result

    async def _regressions(self, name: str, examples: Any) -> Any:
        values = (await self._answer_examples("regress", name, examples))["outputs"]
        if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
            raise invalid("The signature's output is neither [rows] nor [rows, 1].")
        regressions = [{"value": value} for value in values.ravel().tolist()]
        return regression_pb2.RegressionResult(regressions=regressions)

    async def _answer_examples(self, method: str, name: str, examples: Any) -> Arrays:
        """Runs a classify or regress request.

        Like TensorFlow Serving by default, it checks the signature's keys and not its method name.
        """

        def fits(signature: Any) -> bool:
            return (
                set(signature.inputs) == {"inputs"} and set(signature.outputs) <= _OUTPUTS[method]
            )

        if not fits(self.signature(name)):
            others = listing(quote(key) for key, found in self.signatures.items() if fits(found))
            remedy = f"Set signature_name to {others}." if others else "Use predict."
            raise invalid(f"The signature {quote(name or DEFAULT)} cannot {method}. {remedy}")
        return await self.answer(name, {"inputs": _serialised(examples)})


def _stored_labels(folder: str) -> list[str]:
    """Returns the labels in a version's manifest. Another SavedModel has none."""
    try:
        manifest = json.loads(storage.read_bytes(os.path.join(folder, ExportManifest.file_name)))
        return list(manifest["vocabularies"]["label"])
    except (OSError, ValueError, LookupError):
        return []


def _is_by_row(signature: Any) -> bool:
    """Returns whether requests to the signature can share a batch.

    An output of variable width may be padded to the batch's longest row, so other requests would
    affect it.
    """
    inputs = [tensors.shape_of(info) for info in signature.inputs.values()]
    outputs = [tensors.shape_of(info) for info in signature.outputs.values()]
    has_rows = all(shape and shape[0] is None for shape in inputs + outputs)
    return has_rows and all(shape and None not in shape[1:] for shape in outputs)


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
