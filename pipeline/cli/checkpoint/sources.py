"""How the commands name and open a checkpoint."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.local import logs
from schemas.errors import InputError

if TYPE_CHECKING:
    from trainer.checkpoint.reader import Checkpoint

SOURCES = "A folder, a pushed version, a prefix, a .safetensors or .npz file, or a hub name."

Source = Annotated[str, typer.Argument(metavar="CHECKPOINT", help=SOURCES)]


def resolve(source: str) -> str:
    """`owner/name` is a hub model unless `owner` is a folder here."""
    from schemas.sections.base import is_uri
    from schemas.sections.model import is_hub_name
    from trainer.encoders import pretrained

    owner = os.path.dirname(source.partition("@")[0])
    if is_hub_name(source) and owner and not os.path.exists(owner):
        return pretrained.download(source)
    return source if is_uri(source) else os.path.abspath(source)


def open_source(source: str) -> "Checkpoint":
    from trainer.checkpoint.reader import Checkpoint

    return Checkpoint.open(resolve(source))


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Hides TensorFlow's logs, and the key of the spec that a problem would have in a run."""
    try:
        with logs.redirected(os.devnull):
            yield
    except InputError as error:
        raise InputError(*(dataclasses.replace(item, key=()) for item in error.problems)) from None
