"""Reads an encoder's checkpoint under Weft's variable names, and warm-starts a network."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from schemas.artifacts.manifests import WarmStart
from schemas.errors import InputError, Problem, counted, listing
from trainer.checkpoint import names
from trainer.checkpoint.reader import Checkpoint, Variable
from trainer.encoders.families import names_of
from trainer.encoders.families.base import EncoderConfig

if TYPE_CHECKING:
    import tensorflow as tf

KEY = ("model", "encoder")
_BY_PIECE = (names.WORDS, "masked_lm/bias")
_TOWER = ("encoder/", "pooler/", "projections/")
_NO_WEIGHTS = re.compile(
    r"(.*\.)?position_ids|beta[12]_power|frozen/(index|reranker)/.*|" + names.STEP
)


class SubsetFiles(list[str]):
    """A list of weight files that also records how to read them.

    Attributes:
        rows: The word-piece ids to keep.
        layers: The layers to keep.
        modules: For each file that holds one dense layer of sentence-transformers, Weft's name for
            that layer.
    """

    def __init__(
        self,
        paths: Sequence[str],
        rows: list[int] | None,
        layers: list[int] | None = None,
        modules: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(paths)
        self.rows, self.layers = rows, layers
        self.modules: dict[str, str] = dict(modules or getattr(paths, "modules", {}))


class OptimizerState(NamedTuple):
    """Adam's step count and moments, as read from a checkpoint."""

    step: int
    moments: dict[str, tuple[np.ndarray, np.ndarray]]
    """Each variable's `adam_m` and `adam_v`, in the variable's own shape."""

    def as_variables(self) -> dict[str, np.ndarray]:
        """Returns the state as arrays under the names that a checkpoint stores them by."""
        return {names.STEP: np.array(self.step, np.int64)} | {
            f"{name}/{moment}": values
            for name, pair in self.moments.items()
            for moment, values in zip(names.MOMENTS, pair, strict=True)
        }


def read_weights(paths: Sequence[str]) -> dict[str, np.ndarray]:
    """Returns the weights as float32 arrays under Weft's names. Unknown names are unchanged."""
    if not paths:
        return {}
    with encoder_errors():
        checkpoint = _opened(paths)
        variables = _weights(_kept(renamed(checkpoint), paths))
        for copy, original in names_of(checkpoint.variables).tied.items():
            if copy in variables and np.array_equal(
                variables[copy].read(), variables[original].read()
            ):
                del variables[copy]
        return {name: _values(name, variable, paths) for name, variable in variables.items()}


def stored_shapes(paths: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """Returns the shapes of the stored weights by Weft's names, without reading their values."""
    if not paths:
        return {}
    with encoder_errors():
        return {name: own.shape for name, own in _weights(renamed(_opened(paths))).items()}


def read_optimizer_state(paths: Sequence[str]) -> OptimizerState | None:
    """Returns Adam's state, or None if there are no moments. A missing `global_step` means 0."""
    if not paths:
        return None
    with encoder_errors():
        checkpoint = _opened(paths)
        variables, moments = _kept(renamed(checkpoint), paths), {}
        for name, weight in _weights(variables).items():
            pair = [variables.get(f"{name}/{moment}") for moment in names.MOMENTS]
            fitting = [moment for moment in pair if moment and moment.shape == weight.shape]
            if len(fitting) == len(pair):
                moments[name] = (_values(name, fitting[0], paths), _values(name, fitting[1], paths))
            elif any(pair):
                message = (
                    f"{weight.name} lacks one of Adam's two moments, or has it in another shape. "
                    "Save the checkpoint again."
                )
                raise InputError(Problem(message, checkpoint.path))
        step = variables.get(names.STEP)
        return OptimizerState(int(step.read().item()) if step else 0, moments) if moments else None


def renamed(checkpoint: Checkpoint) -> dict[str, Variable]:
    """Returns the variables keyed by Weft's names, and transposed to Weft's layout.

    Each `Variable.name` remains the stored name, followed by the rows if it is a part of that.
    """
    variables: dict[str, Variable] = {}
    naming = names_of(checkpoint.variables)
    superseded = naming.superseded(checkpoint.variables)
    for stored, whole in checkpoint.variables.items():
        parts = [] if stored in superseded else naming.ours(stored)
        for index, (name, transposed) in enumerate(parts):
            if name in variables:
                message = f"{variables[name].name} and {stored} are both {name}. Keep one of them."
                raise InputError(Problem(message, checkpoint.path))
            variable = _part(whole, index, len(parts)) if len(parts) > 1 else whole
            variables[name] = _transposed(variable) if transposed else variable
    for copy, original in naming.tied.items():
        if copy in variables and original not in variables:
            variables[original] = variables.pop(copy)
    return variables


def check_shapes(paths: Sequence[str], config: EncoderConfig) -> None:
    """Raises `InputError` unless the checkpoint's variables and shapes match `config`."""
    checkpoint = _opened(paths)
    variables, shapes = _weights(renamed(checkpoint)), config.shapes()
    needed = [name for name in shapes if name.startswith("encoder/")]
    if variables.keys().isdisjoint(needed):
        first = listing(list(checkpoint.variables)[:3]) or "nothing"
        message = (
            f"holds none of a {config.title} encoder's {len(needed)} variables. It begins with "
            f"{first}."
        )
        raise InputError(Problem(message, checkpoint.path))

    faults = [f"{name} is missing" for name in needed if name not in variables]
    for name, variable in variables.items():
        shape = shapes.get(name.removeprefix("query/"))
        if shape and shape != variable.shape:
            is_turned = name.endswith("/kernel") and not variable.name.endswith("/kernel")
            held, wanted = (list(own[:: -1 if is_turned else 1]) for own in (variable.shape, shape))
            faults.append(f"{variable.name} has shape {held} in place of {wanted}")
        elif not shape and (block := re.match(r"encoder/blocks/(\d+)/", name)):
            beyond = f"is beyond the {counted(config.num_hidden_layers, 'layer')} configured"
            is_beyond = int(block[1]) >= config.num_hidden_layers
            faults.append(f"{variable.name} {beyond if is_beyond else 'has no place in it'}")
    if faults:
        more = f", and {len(faults) - 1:,} more do not fit" if len(faults) > 1 else ""
        message = (
            f"does not fit its configuration: {faults[0]}{more}. Use the configuration that was "
            "saved with these weights."
        )
        raise InputError(Problem(message, checkpoint.path))


def with_second_encoder(
    stored: Mapping[str, np.ndarray], twin: str, parts: tuple[str, ...] = _TOWER
) -> dict[str, np.ndarray]:
    """Returns `stored` plus a copy of `parts` under the prefix `twin`, where it has none yet."""
    copies = {f"{twin}/{name}": part for name, part in stored.items() if name.startswith(parts)}
    return copies | dict(stored)


def warm_start(
    variables: Mapping[str, "tf.Variable"], weights: Mapping[str, np.ndarray], stored: Sequence[str]
) -> WarmStart:
    """Assigns to each variable the weight that has the same name and shape, if there is one.

    Args:
        variables: The network's variables by name.
        weights: The arrays to load, by name.
        stored: All names in the checkpoint, including those that the task left out of `weights`.

    Returns:
        The names of the loaded variables, the newly initialised ones and the unused weights.

    Raises:
        InputError: If an encoder variable has no matching weight, or nothing matches at all.
    """
    loaded = [
        name
        for name, variable in variables.items()
        if name in weights and weights[name].shape == tuple(variable.shape)
    ]
    new = [name for name in variables if name not in loaded]
    lacking = [name for name in new if {"encoder", "projections"} & set(name.split("/"))]
    if lacking or not loaded:
        message = (
            f"the weights do not fit the network: {len(loaded)} of {len(variables)} variables "
            f"match. Missing or of another shape: {listing((lacking or new)[:3]) or 'all'}. Save "
            "the model again."
        )
        raise InputError(Problem(message, key=KEY))
    for name in loaded:
        variables[name].assign(weights[name])
    return WarmStart(loaded=loaded, new=new, unused=sorted(set(stored).difference(loaded)))


@contextlib.contextmanager
def encoder_errors() -> Iterator[None]:
    """Attributes errors in the block to `model.encoder`, so they cite its line in the spec."""
    try:
        yield
    except InputError as error:
        problems = (item if item.key else Problem(str(item), key=KEY) for item in error.problems)
        raise InputError(*problems) from error.__cause__


def _opened(paths: Sequence[str]) -> Checkpoint:
    modules = paths.modules if isinstance(paths, SubsetFiles) else {}
    checkpoint = Checkpoint([path for path in paths if path not in modules])
    for path, layer in modules.items():
        for stored, variable in Checkpoint([path]).variables.items():
            leaf = {"linear.weight": "kernel", "linear.bias": "bias"}.get(stored, stored)
            checkpoint.variables[f"{layer}/{leaf}"] = _transposed(variable)
    return checkpoint


def _weights(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    return {
        name: variable
        for name, variable in variables.items()
        if variable.is_float and not names.split_moment(name)[1] and not _NO_WEIGHTS.fullmatch(name)
    }


def _kept(variables: dict[str, Variable], paths: Sequence[str]) -> dict[str, Variable]:
    """Drops the layers that were pruned, and renumbers the remaining ones from 0."""
    if not (isinstance(paths, SubsetFiles) and paths.layers):
        return variables
    kept = {}
    for name, variable in variables.items():
        if not (found := re.fullmatch(r"(.*encoder/blocks/)(\d+)(/.*)", name)):
            kept[name] = variable
            continue
        for place in (place for place, old in enumerate(paths.layers) if old == int(found[2])):
            kept[f"{found[1]}{place}{found[3]}"] = variable
    return kept


def _part(variable: Variable, index: int, count: int) -> Variable:
    """Returns one of the equal runs of rows that `transformers` has joined into `variable`."""
    rows = variable.shape[0] // count
    return variable._replace(
        name=f"{variable.name}[{index * rows}:{(index + 1) * rows}]",
        shape=(rows, *variable.shape[1:]),
        read=lambda: variable.read()[index * rows : (index + 1) * rows].copy(),
    )


def _transposed(variable: Variable) -> Variable:
    return variable._replace(shape=variable.shape[::-1], read=lambda: variable.read().T)


def _values(name: str, variable: Variable, paths: Sequence[str]) -> np.ndarray:
    values = variable.read().astype(np.float32, copy=False)
    if isinstance(paths, SubsetFiles) and paths.rows and name.endswith(_BY_PIECE):
        return values[paths.rows]
    return values
