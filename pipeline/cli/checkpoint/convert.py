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
_OTHER_FORMATS = {
    *(".onnx", ".ort", ".tflite", ".gguf", ".ggml", ".mlmodel", ".mlpackage", ".engine", ".plan"),
    *(".pt", ".pth", ".bin", ".h5", ".hdf5", ".keras", ".pb", ".msgpack", ".pkl", ".joblib"),
    *(".npy", ".json", ".xml", ".zip", ".tar", ".gz", ".tgz"),
}


def convert(
    source: Source,
    target: Annotated[str, typer.Argument(metavar="TARGET", help="The folder or file to make.")],
    to: Annotated[
        Format | None, typer.Option(help="By default hf, unless TARGET is a .npz or .caffemodel.")
    ] = None,
    tower: Annotated[Tower | None, typer.Option(help="Write only one of two encoders.")] = None,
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
    suffix = os.path.splitext(target.rstrip("/"))[1].lower()
    to = to or _SUFFIXES.get(suffix, Format.CAFFE if prototxt else Format.HF)
    is_encoder, is_caffe = to in (Format.HF, Format.TF1), to is Format.CAFFE
    for flag, given, applies in (
        ("--tower", tower, is_encoder),
        ("--encoder-only", encoder_only, is_encoder),
        ("--prototxt", prototxt, is_caffe),
        ("--names", names, is_caffe),
    ):
        if given and not applies:
            raise InputError(Problem(f"does not apply to {to.value}. Remove it.", flag))
    if is_caffe and not prototxt:
        raise InputError(Problem("is needed: it gives Caffe's layers.", "--prototxt"))
    if is_encoder and suffix in _OTHER_FORMATS:
        message = (
            f"this command writes no {suffix} file. Name a folder for a Hugging Face model or a "
            "TensorFlow 1 checkpoint, or a .npz or .caffemodel file."
        )
        raise InputError(Problem(message, target))
    if is_encoder and suffix in (".safetensors", ".ckpt", *_SUFFIXES):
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
                notes = _write_encoder(source, path, to, tower, encoder_only)
    print(f"Wrote {target}.", *notes, sep="\n")


def _write_encoder(
    source: str, folder: str, to: Format, tower: Tower | None, encoder_only: bool
) -> list[str]:
    from trainer.encoders import pretrained
    from trainer.encoders.convert import hugging_face, tf1
    from trainer.encoders.convert.portable import has_two_towers, portable

    encoder = pretrained.find(resolve(source))
    if to is Format.HF and not (tower or encoder_only) and has_two_towers(encoder):
        query, document = (portable(encoder, source, own.value, False) for own in Tower)
        return hugging_face.write_towers(query, document, folder)
    model = portable(encoder, source, tower.value if tower else None, encoder_only)
    return (tf1 if to is Format.TF1 else hugging_face).write(model, folder) + model.notes
