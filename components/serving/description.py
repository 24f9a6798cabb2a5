"""What a loaded version takes and gives, apart from running it."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from google.protobuf import struct_pb2
from grpc import StatusCode

from components.serving import tensors
from components.serving.errors import RequestError, invalid
from schemas.errors import unknown
from trainer.io.serving_protos import get_model_metadata_pb2, model_pb2

DEFAULT = "serving_default"
METADATA_FIELDS = ("signature_def", "labels")
_STRING_BYTES = 64
"""About what a short string takes as a Python object in an array."""


class Description:
    """A version's name, number and signatures.

    Attributes:
        signatures: The `SignatureDef`s that a client can call, by name.
        labels: The label names in the order of `probabilities`, if the version lists them.
        by_row: The signatures whose rows can be batched with others.
        padded: For each of those, its outputs of open width, and the output with their lengths.
    """

    def __init__(
        self,
        model: str,
        number: int,
        signatures: Mapping[str, Any],
        labels: Sequence[str],
        padded: Mapping[str, str],
    ) -> None:
        self.model, self.number, self.labels = model, number, labels
        self.known_labels = frozenset(label.encode() for label in labels)
        self._stored = dict(signatures)
        # The operations that set up tables and assets are stored as signatures without inputs.
        self.signatures = {name: own for name, own in sorted(signatures.items()) if own.inputs}
        if not self.signatures:
            raise invalid("it has no signature to serve")
        self.by_row = {name for name, own in self.signatures.items() if _is_by_row(own, padded)}
        self.padded = {name: _open_widths(self.signatures[name], padded) for name in self.by_row}
        self.row_bytes = {name: _row_bytes(own) for name, own in self.signatures.items()}

    def signature(self, name: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> Any:
        if (name or DEFAULT) not in self.signatures:
            raise RequestError(code, unknown("signature", name or DEFAULT, self.signatures))
        return self.signatures[name or DEFAULT]

    def spec(self, signature: str) -> Any:
        """Returns the `ModelSpec` that says in a response what has answered."""
        version = {"value": self.number}
        return model_pb2.ModelSpec(name=self.model, version=version, signature_name=signature)

    def metadata(self, fields: Collection[str] = METADATA_FIELDS) -> Any:
        """Returns the signatures, and the label names in the order of `probabilities`."""
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=self.spec(""))
        signatures = get_model_metadata_pb2.SignatureDefMap(signature_def=self._stored)
        if "signature_def" in fields:
            response.metadata["signature_def"].Pack(signatures)
        if "labels" in fields and self.labels:
            labels = struct_pb2.ListValue()
            labels.extend(self.labels)
            response.metadata["labels"].Pack(labels)
        return response


def _open_widths(signature: Any, padded: Mapping[str, str]) -> dict[str, str]:
    return {
        name: length
        for name, length in padded.items()
        if {name, length} <= set(signature.outputs)
        and tensors.shape_of(signature.outputs[name]) == (None, None)
    }


def _is_by_row(signature: Any, padded: Mapping[str, str]) -> bool:
    """Returns whether requests to the signature can share a batch.

    An output of variable width may be padded to the batch's longest row, so other requests would
    affect it, unless `padded` tells where each row ends.
    """
    known = _open_widths(signature, padded)
    inputs = [tensors.shape_of(info) for info in signature.inputs.values()]
    outputs = [
        tensors.shape_of(info) for name, info in signature.outputs.items() if name not in known
    ]
    has_rows = all(shape and shape[0] is None for shape in inputs + outputs)
    return has_rows and all(shape and None not in shape[1:] for shape in outputs)


def _row_bytes(signature: Any) -> int:
    """Estimates the memory of one row's outputs. An open width counts as one."""
    total = 0
    for info in signature.outputs.values():
        try:
            dtype = tensors.numpy_type(info)
        except RequestError:
            continue
        cells = math.prod(size or 1 for size in (tensors.shape_of(info) or ())[1:])
        total += cells * (_STRING_BYTES if dtype.kind == "O" else dtype.itemsize)
    return total
