"""The commands that print what checkpoints hold."""

import json
import math
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.cli.checkpoint.sources import SOURCES, Source, open_source, quietly
from schemas.errors import InputError, Problem, counted, quote

if TYPE_CHECKING:
    from trainer.checkpoint.reader import Checkpoint, Variable

Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="A name, or a part of one.")]

Shape = Annotated[str | None, typer.Option(metavar="ROWS,COLUMNS", help="Only of this shape.")]

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def list_variables(
    source: Source,
    name: Name = None,
    shape: Shape = None,
    embeddings: Annotated[bool, typer.Option("--embeddings", help="Only such tables.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the variables with their types and shapes."""
    with quietly():
        from trainer.checkpoint import lookup

        checkpoint = open_source(source)
        variables = lookup.select(checkpoint, name, _shape(shape), embeddings)
    if as_json:
        _print_json([_described(variable) for variable in variables])
    else:
        _print_table([(item.name, item.dtype, str(list(item.shape))) for item in variables])
    values = counted(sum(variable.size for variable in variables), "value")
    _print_totals(checkpoint, f"{counted(len(variables), 'variable')}, {values}")


def show(
    source: Source,
    name: Name = None,
    shape: Shape = None,
    embeddings: Annotated[bool, typer.Option("--embeddings", help="The word table.")] = False,
    output: Annotated[str | None, typer.Option(metavar="FILE", help="Save it as .npy.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print one variable's values."""
    with quietly():
        import numpy as np

        from trainer.checkpoint import destination, lookup, npz

        variable = lookup.one(open_source(source), name, _shape(shape), embeddings)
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


def layers(source: Source, as_json: AsJson = False) -> None:
    """Group the variables by layer: kernel, bias, scale, offset, mean, variance and slope."""
    with quietly():
        from trainer.checkpoint.layers import group

        checkpoint = open_source(source)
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


def diff(
    first: Annotated[str, typer.Argument(metavar="FIRST", help=SOURCES)],
    second: Annotated[str, typer.Argument(metavar="SECOND", help="Another, in any format.")],
    tolerance: Annotated[float, typer.Option(min=0, help="Values this close are equal.")] = 0.0,
    as_json: AsJson = False,
) -> None:
    """Say which variables differ between two checkpoints, and by how much."""
    with quietly():
        from trainer.encoders.difference import compare

        found = compare(open_source(first), open_source(second), tolerance)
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
    from pipeline.local.terminal import Paths

    sys.stdout.flush()
    lacking = " Its data file is missing: this is its index alone." * checkpoint.lacks_values
    print(Paths().short(f"{totals} in {checkpoint.path}.{lacking}"), file=sys.stderr)
