"""Searches a checkpoint for variables by name or shape, or for embedding tables."""

import re

from schemas.errors import InputError, Problem, counted, quote, suggestion
from trainer.checkpoint import names
from trainer.checkpoint.reader import Checkpoint, Variable, plain_name

_TABLE = re.compile(r"embed|(^|[/._])(emb|wte|wpe)([/._]|$)", re.IGNORECASE)
_NAMES_SHOWN = 8


def select(
    checkpoint: Checkpoint,
    name: str | None = None,
    shape: tuple[int, ...] | None = None,
    embeddings: bool = False,
) -> list[Variable]:
    """Returns the variables that meet all the given conditions.

    Args:
        checkpoint: The checkpoint to search.
        name: A substring of the variable's name, in any letter case.
        shape: The variable's exact shape.
        embeddings: Whether to return only variables that look like embedding tables.

    Raises:
        InputError: If no variable matches.
    """
    found = [
        variable
        for variable in checkpoint.variables.values()
        if (name is None or name.removesuffix(":0").casefold() in variable.name.casefold())
        and (shape is None or variable.shape == shape)
        and (not embeddings or _is_table(variable))
    ]
    if found:
        return found
    wanted = "embedding table" if embeddings else "variable"
    wanted += f" {quote(name)}" if name else ""
    wanted += f" of shape {list(shape)}" if shape is not None else ""
    held = list(checkpoint.variables.values())
    message = (
        f"has no {wanted}.{suggestion(name or '', checkpoint.variables)} It has {_preview(held)}"
    )
    raise InputError(Problem(message, checkpoint.path))


def one(
    checkpoint: Checkpoint,
    name: str | None = None,
    shape: tuple[int, ...] | None = None,
    embeddings: bool = False,
) -> Variable:
    """Returns the single best match. The arguments are those of `select`.

    An exact name, either as stored or in Weft's naming, is preferred to a substring match. Among
    embedding tables, word embeddings are preferred, and then the table with the most rows.

    Raises:
        InputError: If no variable matches, or several match equally well.
    """
    if name is not None and (variable := _named(checkpoint, name.removesuffix(":0"))):
        name = variable.name
    found = select(checkpoint, name, shape, embeddings)
    found = [variable for variable in found if variable.name == name] or found
    # Skip Adam's moments, which have their variable's shape and most of its name.
    found = [variable for variable in found if not names.split_moment(variable.name)[1]] or found
    if embeddings:
        # The position table can have more rows than a small vocabulary, so check the name first.
        found = [variable for variable in found if "word" in variable.name.lower()] or found
        rows = max(variable.shape[0] for variable in found)
        found = [variable for variable in found if variable.shape[0] == rows]
    if len(found) > 1:
        raise InputError(Problem(f"Name one of the matching {_preview(found)}", checkpoint.path))
    return found[0]


def _named(checkpoint: Checkpoint, name: str) -> Variable | None:
    variables = checkpoint.variables.values()
    return checkpoint.variables.get(name) or next(
        (
            variable
            for variable in variables
            if name in (variable.key, plain_name(variable.key), names.ours(variable.name).name)
        ),
        None,
    )


def _is_table(variable: Variable) -> bool:
    is_moment = names.split_moment(variable.name)[1] or ".OPTIMIZER_SLOT" in variable.key
    is_matrix = variable.is_float and len(variable.shape) == 2
    return is_matrix and not is_moment and _TABLE.search(variable.name) is not None


def _preview(variables: list[Variable]) -> str:
    lines = [f"  {variable.name} {list(variable.shape)}" for variable in variables[:_NAMES_SHOWN]]
    if len(variables) > _NAMES_SHOWN:
        lines.append("  ... `weft checkpoint list` shows them all.")
    return "\n".join([counted(len(variables), "variable") + (":" if lines else "."), *lines])
