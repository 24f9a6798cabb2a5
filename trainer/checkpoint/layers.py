"""Groups a checkpoint's variables by layer, and classifies each as a kernel, a bias and so on."""

import re
from dataclasses import dataclass, field

from trainer.checkpoint import names
from trainer.checkpoint.reader import Checkpoint, Variable

_SPELLINGS = {
    "kernel": "kernel weights weight w output_weights",
    "depthwise": "depthwise_kernel depthwise_weights",
    "bias": "bias biases b output_bias",
    "scale": "gamma scale bn_gamma bn_scale",
    "offset": "beta offset bn_beta bn_offset",
    "mean": "moving_mean mean running_mean bn_mean bn_moving_mean",
    "variance": "moving_variance variance running_var bn_variance bn_var bn_moving_variance",
    "slope": "alpha alphas slope slopes prelu prelu_alpha",
}
_PARTS = {leaf: part for part, leaves in _SPELLINGS.items() for leaf in leaves.split()}
_TRAINING_STATE = re.compile(
    r"/(Momentum|RMSProp(_1)?|Adagrad|ExponentialMovingAverage)$|^beta[12]_power$"
    r"|(^|/)optimizer/|\.OPTIMIZER_SLOT"
)


@dataclass
class Layer:
    name: str
    parts: dict[str, Variable] = field(default_factory=dict)
    """The variables by role, such as `kernel`. Others are keyed by the last part of their name."""

    @property
    def kind(self) -> str:
        """The type of the layer, such as "dense".

        Older code stores a convolution, its batch norm and its PReLU under one name, so several
        types may be joined by " + ".
        """
        kinds = []
        if kernel := self.parts.get("kernel"):
            is_table = kernel.name.endswith("embeddings.weight")
            kinds.append(
                "convolution" if len(kernel.shape) > 2 else "embedding" if is_table else "dense"
            )
        if "depthwise" in self.parts:
            kinds.append("depthwise convolution")
        if "mean" in self.parts:
            kinds.append("batch norm")
        elif "scale" in self.parts:
            kinds.append("norm")
        if "slope" in self.parts:
            kinds.append("PReLU")
        return " + ".join(kinds) or ("embedding" if "embed" in self.name.lower() else "other")


def group(checkpoint: Checkpoint) -> dict[str, Layer]:
    """Returns the checkpoint's layers by name, omitting counters and optimizer state."""
    layers: dict[str, Layer] = {}
    for name, variable in checkpoint.variables.items():
        is_state = names.split_moment(name)[1] or _TRAINING_STATE.search(variable.key or name)
        if is_state or not variable.is_float:
            continue
        path, _, leaf = name.rpartition("/" if "/" in name else ".")
        layer = layers.setdefault(path, Layer(path))
        part = _PARTS.get(leaf.lower().lstrip("_"), leaf)
        if leaf in ("weight", "bias") and _is_torch_norm(checkpoint, path):
            part = "scale" if leaf == "weight" else "offset"
        layer.parts[leaf if part in layer.parts else part] = variable
    order = {part: rank for rank, part in enumerate(_SPELLINGS)}
    for layer in layers.values():
        layer.parts = dict(sorted(layer.parts.items(), key=lambda item: order.get(item[0], 99)))
    return layers


def _is_torch_norm(checkpoint: Checkpoint, layer: str) -> bool:
    weight = checkpoint.variables.get(f"{layer}.weight")
    return weight is not None and len(weight.shape) == 1
