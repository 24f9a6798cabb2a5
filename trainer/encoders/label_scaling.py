"""How a stored regression head's output relates to the label: `label = centre + output / scale`."""

import json
import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from schemas.artifacts.manifests import ExportManifest
from trainer.encoders.usage import Usage
from trainer.io import storage

VARIABLES = ("frozen/label/centre", "frozen/label/scale")
"""The names under which an export stores the two numbers."""
HEAD = ("head/kernel", "head/bias")


class LabelScaling(NamedTuple):
    """The default is that of a head that answers in the label's own units."""

    centre: float = 0.0
    scale: float = 1.0


def stored_scaling(weights: Mapping[str, np.ndarray], usage: Usage) -> LabelScaling | None:
    """Returns the scaling that a checkpoint records for its head, or None if it records none."""
    if all(name in weights for name in VARIABLES):
        return LabelScaling(*(float(weights[name].item()) for name in VARIABLES))
    return LabelScaling(0.0, usage.head_scale) if usage.head_scale else None


def converted_head(
    weights: Mapping[str, np.ndarray], old: LabelScaling, new: LabelScaling
) -> dict[str, np.ndarray]:
    """Returns the head that answers under `new` as the one in `weights` does under `old`."""
    if not all(name in weights for name in HEAD):
        return {}
    # Stored numbers are float32. Rounding both sides makes an unchanged scaling an exact copy.
    (old_centre, old_scale), (centre, scale) = np.array([old, new], np.float32).tolist()
    kernel, bias = (weights[name].astype(np.float64) * (scale / old_scale) for name in HEAD)
    bias += scale * (old_centre - centre)
    return {"head/kernel": kernel.astype(np.float32), "head/bias": bias.astype(np.float32)}


def with_head_scale(usage: Usage, folder: str) -> Usage:
    """Adds `head_scale` to the usage of a `regress` export that did not store its scale.

    The first release kept the scale only in the graph, as the divisor of the score.
    """
    manifest = os.path.join(folder, ExportManifest.file_name)
    if not storage.exists(manifest):
        return usage
    if json.loads(storage.read_bytes(manifest))["task"]["type"] != "regress":
        return usage
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    saved = SavedModel.FromString(storage.read_bytes(os.path.join(folder, "saved_model.pb")))
    for function in saved.meta_graphs[0].graph_def.library.function:
        nodes = {node.name: node for node in function.node_def}
        for result in function.ret.values():
            # The score of an uncentred head is Identity(RealDiv(StridedSlice(logits), Const)).
            identity = nodes.get(result.partition(":")[0])
            division = (
                identity and identity.input and nodes.get(identity.input[0].partition(":")[0])
            )
            if not division or division.op != "RealDiv":
                continue
            output, divisor = (nodes.get(name.partition(":")[0]) for name in division.input[:2])
            if output and divisor and (output.op, divisor.op) == ("StridedSlice", "Const"):
                [scale] = divisor.attr["value"].tensor.float_val
                return usage.model_copy(update={"head_scale": scale})
    return usage
