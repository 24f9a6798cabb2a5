"""The one interface through which the server reaches a model, and the engines behind it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike

from components.serving import tensors
from trainer.io.serving_protos import meta_graph_pb2

METHODS = {method: f"tensorflow/serving/{method}" for method in ("classify", "regress")}


class LoadedModel(Protocol):
    """One version of a model, ready to answer."""

    @property
    def signatures(self) -> Mapping[str, Any]:
        """The `SignatureDef`s by name. `signature` makes one from plain descriptions."""

    def run(self, name: str, feeds: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Returns all outputs of a signature. Strings are `bytes` in object arrays.

        It may block, and may be called from two threads at once. A `RequestError` reaches the
        client with its code, and any other error as an internal one.
        """


class TensorSpec(NamedTuple):
    """The type and shape of an input or output. Strings are `object`, and None is any size."""

    dtype: DTypeLike
    shape: Sequence[int | None] = (None,)


def signature(
    inputs: Mapping[str, TensorSpec], outputs: Mapping[str, TensorSpec], method: str = "predict"
) -> Any:
    """Returns the `SignatureDef` for "predict", "classify" or "regress" with these tensors."""

    def described(specs: Mapping[str, TensorSpec]) -> dict[str, Any]:
        return {
            name: meta_graph_pb2.TensorInfo(
                name=name,
                dtype=tensors.type_number(np.dtype(dtype)),
                tensor_shape={"dim": [{"size": -1 if size is None else size} for size in shape]},
            )
            for name, (dtype, shape) in specs.items()
        }

    return meta_graph_pb2.SignatureDef(
        inputs=described(inputs),
        outputs=described(outputs),
        method_name=f"tensorflow/serving/{method}",
    )
