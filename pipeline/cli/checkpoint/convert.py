"""`weft checkpoint convert`."""

import enum
import os
from typing import Annotated

import typer

from pipeline.cli.checkpoint.sources import Source, open_source, quietly, resolve
from schemas.errors import InputError, Problem


class Format(str, enum.Enum):
    HF = "hf"
    TF1 = "tf1"
    NPZ = "npz"
    CAFFE = "caffe"


class Tower(str, enum.Enum):
    QUERY = "query"
    DOCUMENT = "document"


_SUFFIXES = {".npz": Format.NPZ, ".caffemodel": Format.CAFFE}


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

    with quietly():
        from trainer.checkpoint import destination

        with destination.staged(target) as path:
            if prototxt:
                from trainer.checkpoint.caffe import writer

                notes = writer.write(open_source(source), path, prototxt, names)
            elif to is Format.NPZ:
                from trainer.checkpoint import npz

                notes = npz.write(open_source(source), path)
            else:
                notes = _write_bert(source, path, to, tower, encoder_only)
    print(f"Wrote {target}.", *notes, sep="\n")


def _write_bert(
    source: str, folder: str, to: Format, tower: Tower | None, encoder_only: bool
) -> list[str]:
    from trainer.encoders import pretrained
    from trainer.encoders.convert import hugging_face, tf1
    from trainer.encoders.convert.portable import portable

    encoder = pretrained.find(resolve(source))
    model = portable(encoder, source, tower.value if tower else None, encoder_only)
    return (tf1 if to is Format.TF1 else hugging_face).write(model, folder) + model.notes
