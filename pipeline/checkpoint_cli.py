"""`weft checkpoint`. Each command imports what it needs, so that `--help` answers at once."""

import contextlib
import dataclasses
import enum
import json
import math
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline import logs
from schemas.errors import InputError, Problem, counted, quote

if TYPE_CHECKING:
    from trainer.checkpoint.reader import Checkpoint, Variable

app = typer.Typer(
    help="Look into checkpoints, compare them and convert them.", no_args_is_help=True
)


class Format(str, enum.Enum):
    HF = "hf"
    TF1 = "tf1"
    NPZ = "npz"
    CAFFE = "caffe"


class Tower(str, enum.Enum):
    QUERY = "query"
    DOCUMENT = "document"


_SOURCES = "A folder, a pushed version, a prefix, a .safetensors or .npz file, or a hub name."
_SUFFIXES = {".npz": Format.NPZ, ".caffemodel": Format.CAFFE}

Source = Annotated[str, typer.Argument(metavar="CHECKPOINT", help=_SOURCES)]
Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="A name, or a part of one.")]
Shape = Annotated[str | None, typer.Option(metavar="ROWS,COLUMNS", help="Only of this shape.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@app.command("list")
def list_variables(
    source: Source,
    name: Name = None,
    shape: Shape = None,
    embeddings: Annotated[bool, typer.Option("--embeddings", help="Only such tables.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the variables with their types and shapes."""
    with _quietly():
        from trainer.checkpoint import lookup

        checkpoint = _open(source)
        variables = lookup.select(checkpoint, name, _shape(shape), embeddings)
    if as_json:
        _print_json([_described(variable) for variable in variables])
    else:
        _print_table([(item.name, item.dtype, str(list(item.shape))) for item in variables])
    values = counted(sum(variable.size for variable in variables), "value")
    _print_totals(checkpoint, f"{counted(len(variables), 'variable')}, {values}")


@app.command()
def show(
    source: Source,
    name: Name = None,
    shape: Shape = None,
    embeddings: Annotated[bool, typer.Option("--embeddings", help="The word table.")] = False,
    output: Annotated[str | None, typer.Option(metavar="FILE", help="Save it as .npy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print one variable's values."""
    with _quietly():
        import numpy as np

        from trainer.checkpoint import destination, lookup, npz

        variable = lookup.one(_open(source), name, _shape(shape), embeddings)
        values = npz.plain(variable)
        if output:
            with destination.staged(output) as path, open(path, "wb") as file:
                np.save(file, values, allow_pickle=False)
    if output:
        print(f"Wrote {variable.name} to {output}.", file=sys.stderr)
    if as_json:
        _print_json(_described(variable) | {"values": values.tolist()})
    elif not output:
        print(variable.name, variable.dtype, list(variable.shape))
        if variable.is_float and variable.size > 1:
            finite = values[np.isfinite(values)].astype(np.float64)
            measures = ("min", "max", "mean", "std") if finite.size else ()
            words = [f"{measure} {getattr(finite, measure)():.6g}" for measure in measures]
            words += [f"{bad:,} not finite"] if (bad := values.size - finite.size) else []
            print(", ".join(words))
        print(np.array2string(values, max_line_width=100))


@app.command()
def layers(source: Source, as_json: AsJson = False) -> None:
    """Group the variables by layer: kernel, bias, scale, offset, mean, variance and slope."""
    with _quietly():
        from trainer.checkpoint.layers import group

        checkpoint = _open(source)
        found = group(checkpoint).values()
    described, rows = [], []
    for layer in found:
        parts = {part: _described(variable) for part, variable in layer.parts.items()}
        described.append({"name": layer.name, "kind": layer.kind, "parts": parts})
        shapes = ", ".join(f"{part} {list(item.shape)}" for part, item in layer.parts.items())
        rows.append((layer.name or "(top)", layer.kind, shapes))
    if as_json:
        _print_json(described)
    else:
        _print_table(rows)
    weights = sum(variable.size for layer in found for variable in layer.parts.values())
    _print_totals(checkpoint, f"{counted(len(found), 'layer')}, {counted(weights, 'weight')}")


@app.command()
def diff(
    first: Annotated[str, typer.Argument(metavar="FIRST", help=_SOURCES)],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="Another, in any format.")],
    tolerance: Annotated[float, typer.Option(min=0, help="Values this close are equal.")] = 0.0,
    as_json: AsJson = False,
) -> None:
    """Say which variables differ between two checkpoints, and by how much."""
    with _quietly():
        from trainer.checkpoint.difference import compare

        found = compare(_open(first), _open(second), tolerance)
    if as_json:
        changed = [change._asdict() for change in found.changed]
        reshaped = [change._asdict() for change in found.reshaped]
        _print_json({"same": found.same, **vars(found), "changed": changed, "reshaped": reshaped})
        return
    groups = {
        "changed": [
            (name, f"by up to {largest:.3g}, {relative:.3g} of its norm")
            for name, largest, relative in found.changed
        ],
        "reshaped": [(name, f"{list(old)} to {list(new)}") for name, old, new in found.reshaped],
        "only in first": [(name, "") for name in found.only_first],
        "only in second": [(name, "") for name in found.only_second],
    }
    _print_table([(word, *row) for word, rows in groups.items() for row in rows])
    counts = "".join(f", {len(rows):,} {word}" for word, rows in groups.items() if rows)
    print(f"{counted(len(found.equal), 'variable')} equal{counts}.")


@app.command()
def convert(
    source: Source,
    target: Annotated[str, typer.Argument(metavar="TARGET", help="The folder or file to make.")],
    to: Annotated[
        Format | None, typer.Option(help="By default hf, unless TARGET is a .npz or .caffemodel.")
    ] = None,
    tower: Annotated[Tower | None, typer.Option(help="Which of two encoders to write.")] = None,
    encoder_only: Annotated[bool, typer.Option("--encoder-only", help="Write no head.")] = False,
    prototxt: Annotated[
        str | None, typer.Option(metavar="FILE", help="The Caffe network to fill.")
    ] = None,
    names: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="YAML that maps Caffe's layers to the checkpoint's."),
    ] = None,
) -> None:
    """Write a Hugging Face folder, a TensorFlow 1 checkpoint, a .npz or a .caffemodel."""
    to = to or _SUFFIXES.get(os.path.splitext(target)[1], Format.CAFFE if prototxt else Format.HF)
    is_bert, is_caffe = to in (Format.HF, Format.TF1), to is Format.CAFFE
    for flag, given, applies in (
        ("--tower", tower, is_bert),
        ("--encoder-only", encoder_only, is_bert),
        ("--prototxt", prototxt, is_caffe),
        ("--names", names, is_caffe),
    ):
        if given and not applies:
            raise InputError(Problem(f"does not apply to {to.value}. Remove it.", flag))
    if is_caffe and not prototxt:
        raise InputError(Problem("is needed: it gives Caffe's layers.", "--prototxt"))
    if is_bert and target.endswith((".safetensors", ".ckpt")):
        raise InputError(Problem("name a folder, since a model is several files.", target))

    with _quietly():
        from trainer.checkpoint import destination

        with destination.staged(target) as path:
            if prototxt:
                from trainer.checkpoint import caffe

                notes = caffe.write(_open(source), path, prototxt, names)
            elif to is Format.NPZ:
                from trainer.checkpoint import npz

                notes = npz.write(_open(source), path)
            else:
                notes = _write_bert(source, path, to, tower, encoder_only)
    print(f"Wrote {target}.", *notes, sep="\n")


def _write_bert(
    source: str, folder: str, to: Format, tower: Tower | None, encoder_only: bool
) -> list[str]:
    from trainer.bert import pretrained
    from trainer.checkpoint import hugging_face, tf1
    from trainer.checkpoint.portable import portable

    encoder = pretrained.find(_resolve(source))
    model = portable(encoder, source, tower.value if tower else None, encoder_only)
    return (tf1 if to is Format.TF1 else hugging_face).write(model, folder) + model.notes


def _resolve(source: str) -> str:
    """`owner/name` is a hub model unless `owner` is a folder here."""
    from schemas.model import is_hub_name
    from schemas.section import is_uri
    from trainer.bert import pretrained

    owner = os.path.dirname(source)
    if is_hub_name(source) and owner and not os.path.exists(owner):
        return pretrained.download(source)
    return source if is_uri(source) else os.path.abspath(source)


def _open(source: str) -> "Checkpoint":
    from trainer.checkpoint.reader import Checkpoint

    return Checkpoint.open(_resolve(source))


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Hides TensorFlow's logs, and the key of the spec that a problem would have in a run."""
    try:
        with logs.diverted(os.devnull):
            yield
    except InputError as error:
        raise InputError(*(dataclasses.replace(item, key=()) for item in error.problems)) from None


def _shape(text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"[\d,x ()\[\]]+", text):
        raise InputError(Problem(f"write sizes such as 30522,384. Got {quote(text)}.", "--shape"))
    return None if text is None else tuple(map(int, re.findall(r"\d+", text)))


def _described(variable: "Variable") -> dict[str, Any]:
    return {"name": variable.name, "dtype": variable.dtype, "shape": variable.shape}


def _print_json(value: Any) -> None:
    def finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: finite(part) for key, part in item.items()}
        if isinstance(item, list):
            return list(map(finite, item))
        return None if isinstance(item, float) and not math.isfinite(item) else item

    print(json.dumps(finite(value), default=str))


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    """One line a row however narrow the terminal is, so that `grep` finds whole names."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _print_totals(checkpoint: "Checkpoint", totals: str) -> None:
    from pipeline.terminal import Paths

    sys.stdout.flush()
    lacking = " Its data file is missing: this is its index alone." * checkpoint.lacks_values
    print(Paths().short(f"{totals} in {checkpoint.path}.{lacking}"), file=sys.stderr)
