"""Fills the layers of a Caffe prototxt with a TensorFlow checkpoint's weights."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml

from schemas.errors import InputError, Problem, counted, listing, quote, suggestion
from trainer.checkpoint import layers
from trainer.checkpoint.caffe import shapes
from trainer.checkpoint.caffe.messages import Net, option, read_prototxt
from trainer.checkpoint.caffe.shapes import Blob
from trainer.checkpoint.layers import Layer
from trainer.checkpoint.reader import Checkpoint
from trainer.io import storage

# A checkpoint layer can fill a Caffe layer of a given type if it has one of these variables.
_IDENTIFYING_PARTS = {
    "Convolution": {"kernel", "depthwise"},
    "InnerProduct": {"kernel"},
    "BatchNorm": {"mean"},
    "Scale": {"scale", "offset", "mean"},
    "PReLU": {"slope"},
}
_OTHERS_WITH_WEIGHTS = {"Bias", "Deconvolution", "Embed", "LSTM", "Normalize", "Parameter", "RNN"}


def write(checkpoint: Checkpoint, path: str, prototxt: str, name_map: str | None) -> list[str]:
    """Converts a TensorFlow checkpoint to a `.caffemodel` file.

    Args:
        checkpoint: The checkpoint whose weights are converted.
        path: Where to write the model.
        prototxt: The path of the Caffe network definition.
        name_map: The path of a YAML file that maps prototxt layer names to checkpoint layer names.

    Returns:
        Notes to show to the user.

    Raises:
        InputError: If the checkpoint does not fit the network.
    """
    net = read_prototxt(prototxt)
    converter = _WeightConverter(
        checkpoint, prototxt, _read_name_map(name_map, net) if name_map else {}
    )
    model, blobs = Net(name=net.name), shapes.inputs(net)
    for layer in net.layer:
        if arrays := converter.fill(layer, blobs.get(layer.bottom[0]) if layer.bottom else None):
            filled = model.layer.add(name=layer.name, type=layer.type)
            for values in arrays:
                blob = filled.blobs.add(data=values.astype("<f4").tobytes())
                blob.shape.dim.extend(values.shape)
        outputs = shapes.outputs(layer, blobs)
        blobs = {name: blob for name, blob in blobs.items() if name not in layer.top} | outputs
    if not model.layer:
        raise InputError(
            Problem(f"has no layer of the types {listing(_IDENTIFYING_PARTS)}.", prototxt)
        )
    unused = converter.unused_layers()
    with storage.create_file(path) as file:
        file.write(model.SerializeToString())

    notes = [f"It holds the weights of {counted(len(model.layer), 'layer')}."]
    if unused:
        notes.append(f"Not in the prototxt, and so left out: {listing(unused)}.")
    norms = [layer for layer in net.layer if layer.type == "BatchNorm"]
    if unset := [layer.name for layer in norms if not layer.batch_norm_param.HasField("eps")]:
        notes.append(
            f"Caffe's eps is 1e-5 and TensorFlow's usually 1e-3. Set the one that training used "
            f"in the batch_norm_param of {listing(unset)}."
        )
    return notes


class _WeightConverter:
    """Finds the weights for each layer of a prototxt. Layers must be passed in network order."""

    def __init__(self, checkpoint: Checkpoint, prototxt: str, name_map: Mapping[str, str]) -> None:
        self._layers, self._prototxt, self._name_map = layers.group(checkpoint), prototxt, name_map
        self._used: set[str] = set()
        self._origins: dict[str, Layer] = {}
        """For each blob, the checkpoint's layer whose weights last acted on it."""
        if any(name.endswith(".weight") for name in checkpoint.variables):
            message = "has PyTorch's names. Only weights in TensorFlow's layout convert to Caffe."
            raise InputError(Problem(message, checkpoint.path))

    def fill(self, layer: Any, bottom: Blob | None) -> list[np.ndarray]:
        """Returns the layer's weight arrays in Caffe's layout, or an empty list if it has none."""
        if layer.type in _OTHERS_WITH_WEIGHTS:
            raise self._error(
                layer, f"Weft fills only layers of the types {listing(_IDENTIFYING_PARTS)}."
            )
        origin = self._origins.get(layer.bottom[0]) if layer.bottom else None
        # A Scale layer with a second input takes its factors from there.
        if layer.type not in _IDENTIFYING_PARTS or len(layer.bottom) > 1:
            self._origins |= dict.fromkeys(layer.top, origin) if origin else {}
            return []
        if bottom is None:
            raise self._error(
                layer,
                "the shape of its input is unknown. Use the deploy prototxt, which declares the "
                "input's shape, and put no layer such as Reshape or Slice before it.",
            )
        source = self._source(layer, origin)
        self._origins |= dict.fromkeys(layer.top, source)
        return {
            "Convolution": self._convolution,
            "InnerProduct": self._dense,
            "BatchNorm": self._batch_norm,
            "Scale": self._scale,
            "PReLU": self._prelu,
        }[layer.type](layer, source, bottom)

    def unused_layers(self) -> list[str]:
        """Returns the names of the checkpoint's layers that the prototxt did not use.

        Raises:
            InputError: If a layer was only partly used, because Caffe's outputs would then differ.
        """
        unused = []
        for name, layer in self._layers.items():
            left = [part.name for part in layer.parts.values() if part.name not in self._used]
            if len(left) == len(layer.parts):
                unused.append(name or listing(left))
            elif left:
                message = (
                    f"has no place for {listing(left)}. A bias or an offset needs `bias_term: "
                    "true`, a batch norm a Scale layer after it, and a slope a PReLU layer."
                )
                raise InputError(Problem(message, self._prototxt))
        return unused

    def _source(self, layer: Any, origin: Layer | None) -> Layer:
        wanted = self._name_map.get(layer.name, layer.name)
        fitting = [
            item
            for item in self._layers.values()
            if _IDENTIFYING_PARTS[layer.type] & item.parts.keys()
        ]
        searches = [
            [item for item in fitting if item.name == wanted],
            [item for item in fitting if item.name.endswith(f"/{wanted}")],
        ]
        if (
            origin
            and "kernel" not in _IDENTIFYING_PARTS[layer.type]
            and layer.name not in self._name_map
        ):
            # A batch norm, scale or PReLU often shares or extends the previous layer's name scope.
            searches.append([item for item in fitting if item is origin])
            searches.append([item for item in fitting if _scope(item) == origin.name])
        found = next(filter(None, searches), [])
        if len(found) == 1:
            return found[0]
        choices = [item.name for item in found or fitting]
        raise self._error(
            layer,
            f"the checkpoint has {'several such layers' if found else 'no such layer'} named "
            f"{quote(wanted)}. It has: {listing(choices) or 'none'}.{suggestion(wanted, choices)} "
            "Pair them in a --names file.",
        )

    def _convolution(self, layer: Any, source: Layer, bottom: Blob) -> list[np.ndarray]:
        window, channels = layer.convolution_param, bottom.shape[0]
        size, groups = shapes.pair(window, "kernel_size", 0), window.group or 1
        shape = (*size, channels // groups, window.num_output)  # (height, width, in, out)
        part = "kernel" if "kernel" in source.parts else "depthwise"
        # Keras 3 also names a depthwise kernel `kernel`. It is (height, width, in, multiplier).
        depthwise = (*size, channels, window.num_output // max(channels, 1))
        is_depthwise = groups == channels and source.parts[part].shape == depthwise
        kernel = self._take(layer, source, part, depthwise if is_depthwise else shape)
        return [kernel.reshape(shape).transpose(3, 2, 0, 1), *self._bias(layer, source, window)]

    def _dense(self, layer: Any, source: Layer, bottom: Blob) -> list[np.ndarray]:
        options = layer.inner_product_param
        if option(options, "axis", 1) != 1:
            raise self._error(layer, "Weft fills it only with `axis: 1`.")
        inputs: tuple[int, ...] = (bottom.size,)
        if len(source.parts["kernel"].shape) == 4 and len(bottom.pieces) == 1:
            # TF-Slim writes a dense layer as a convolution over the whole image.
            channels, *image = bottom.pieces[0]
            inputs = (*(image or (1, 1)), channels)
        kernel = self._take(layer, source, "kernel", (*inputs, options.num_output))
        kernel = kernel.reshape(bottom.size, -1)[_channels_first(bottom)]
        return [kernel if options.transpose else kernel.T, *self._bias(layer, source, options)]

    def _batch_norm(self, layer: Any, source: Layer, bottom: Blob) -> list[np.ndarray]:
        statistics = [
            self._per_channel(layer, source, part, bottom) for part in ("mean", "variance")
        ]
        return [*statistics, np.ones(1)]  # Caffe divides the statistics by the third blob.

    def _scale(self, layer: Any, source: Layer, bottom: Blob) -> list[np.ndarray]:
        neutral = {"scale": 1.0, "offset": 0.0} if layer.scale_param.bias_term else {"scale": 1.0}
        # A batch norm may have been trained without a scale or without an offset.
        return [
            self._per_channel(layer, source, part, bottom)
            if part in source.parts
            else np.full(bottom.shape[0], value)
            for part, value in neutral.items()
        ]

    def _prelu(self, layer: Any, source: Layer, bottom: Blob) -> list[np.ndarray]:
        stored = source.parts["slope"]
        if layer.prelu_param.channel_shared:
            return [self._take(layer, source, "slope", (1,) * len(stored.shape)).reshape(1)]
        if stored.size == 1:
            return [
                np.full(bottom.shape[0], self._take(layer, source, "slope", stored.shape).item())
            ]
        return [self._per_channel(layer, source, "slope", bottom)]

    def _bias(self, layer: Any, source: Layer, options: Any) -> list[np.ndarray]:
        if not option(options, "bias_term", True):
            return []
        if "bias" not in source.parts:
            return [np.zeros(options.num_output)]
        return [self._take(layer, source, "bias", (options.num_output,))]

    def _per_channel(self, layer: Any, source: Layer, part: str, bottom: Blob) -> np.ndarray:
        # Keras stores a slope that is shared over the image as (1, 1, channels).
        rank = len(source.parts[part].shape) if part in source.parts else 1
        values = self._take(layer, source, part, (*(1,) * (rank - 1), bottom.shape[0])).ravel()
        return values[_channels_first(bottom)] if bottom.is_flat else values

    def _take(self, layer: Any, source: Layer, part: str, shape: tuple[int, ...]) -> np.ndarray:
        if (variable := source.parts.get(part)) is None:
            raise self._error(layer, f"the checkpoint's {source.name} has no {part}.")
        if variable.shape != shape:
            raise self._error(
                layer,
                f"it needs {variable.name} to have shape {list(shape)}, and that has "
                f"{list(variable.shape)}. Check this layer's settings and the size of its input.",
            )
        self._used.add(variable.name)
        return variable.read().astype(np.float32)

    def _error(self, layer: Any, message: str) -> InputError:
        return InputError(Problem(f"{layer.type} {quote(layer.name)}: {message}", self._prototxt))


def _scope(layer: Layer) -> str:
    return layer.name.rpartition("/")[0]


def _channels_first(blob: Blob) -> np.ndarray:
    """Returns the index in TensorFlow's flattened tensor of each element of Caffe's."""
    places, start = [], 0
    for shape in blob.pieces:
        places.append(start + np.arange(math.prod(shape)).reshape(-1, shape[0]).T.ravel())
        start += math.prod(shape)
    return np.concatenate(places)


def _read_name_map(path: str, net: Any) -> dict[str, str]:
    try:
        pairs = yaml.load(storage.read_bytes(path), yaml.BaseLoader)
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror or error}.", path)) from None
    except yaml.YAMLError:
        pairs = None
    if not isinstance(pairs, dict) or not all(isinstance(name, str) for name in pairs.values()):
        message = "write a line for each layer, as `name in the prototxt: name in the checkpoint`."
        raise InputError(Problem(message, path))
    known = [layer.name for layer in net.layer]
    for name in pairs:
        if name not in known:
            message = f"the prototxt has no layer {quote(name)}.{suggestion(name, known)}"
            raise InputError(Problem(message, path))
    return pairs
