"""Writes the ONNX models of a task's signatures, with their weights and their tokenizer."""

import json
import os
from collections.abc import Mapping
from typing import Any, cast

import tensorflow as tf
import tokenizers

from schemas import roles
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.onnx import (
    ONNX_FOLDER,
    TOKENIZER_FILE,
    UNQUANTISED_FOLDER,
    WEIGHTS_FILE,
    OnnxManifest,
    model_file,
)
from schemas.errors import InputError, Problem
from schemas.sections.export import Precision
from trainer.export import probes
from trainer.export.onnx.builder import WeightFile
from trainer.export.onnx.smoothing import Factors, smoothing_factors
from trainer.export.onnx.tracing import Traced
from trainer.io import storage
from trainer.io.packing import pack
from trainer.layers.core import Part
from trainer.onnx_engine.offsets import BYTE_SPACE
from trainer.tasks.base import Task
from trainer.tasks.bert import BertTask
from trainer.tokenizers import sequences
from trainer.tokenizers.files.tokenizer_json import as_json
from trainer.tokenizers.vocabulary import Vocabulary

_SIGNATURES = ("serving_default", "given_words", "query_vectors", "document_vectors")
"""Those that are written. Explanations need gradients, and an index's search needs TensorFlow."""


def add_onnx(
    task: Task, network: Part, precision: Precision, export: str, probes_folder: str
) -> None:
    """Adds an ONNX model to an export. Beside an int8 one, ServingCheck gets one in float32."""
    folders: dict[Precision, str] = {"float32": os.path.join(probes_folder, UNQUANTISED_FOLDER)}
    folders[precision] = os.path.join(export, ONNX_FOLDER)
    write_onnx(cast(BertTask, task), network, folders)
    manifest = storage.read_manifest(export, ExportManifest)
    storage.write_manifest(export, manifest.model_copy(update={"onnx": precision}))


def write_onnx(task: BertTask, network: Part, folders: Mapping[Precision, str]) -> None:
    """Writes a network as ONNX, in each of some precisions.

    Args:
        task: The task, which defines the signatures.
        network: Its network in float32, with the weights to serve.
        folders: The folder to write to, by precision.
    """
    signatures = task.signatures().items()
    traced = {name: Traced(own, network) for name, own in signatures if name in _SIGNATURES}
    vocabulary = task.tokenizer.vocabulary
    tokenizer = tokenizer_json(vocabulary)
    for precision, folder in folders.items():
        described, smoothing = {}, _smoothing(task, network) if precision == "int8" else None
        with storage.create_file(os.path.join(folder, WEIGHTS_FILE)) as file:
            weights = WeightFile(file)
            for name, own in traced.items():
                model, described[name] = own.as_onnx(weights, smoothing)
                with storage.create_file(os.path.join(folder, model_file(name))) as target:
                    target.write(model.SerializeToString(deterministic=True))
        storage.write_text(os.path.join(folder, TOKENIZER_FILE), tokenizer)
        manifest = OnnxManifest(
            precision=precision,
            signatures=described,
            reach=task.tokenizer.reach,
            space=space_of(vocabulary),
        )
        storage.write_manifest(folder, manifest)


def _smoothing(task: BertTask, network: Any) -> Factors:
    """Returns the factors of all the network's encoders, measured on ServingCheck's texts."""
    ids = task.tokenizer(tf.constant(probes.inputs([roles.TEXT])[roles.TEXT.name])).ids
    sample = pack(sequences.join(task.tokenizer, [ids], min(task.context.model.max_length, 128)))
    towers = [own for own in (network, getattr(network, "query", None)) if own is not None]
    return {k: v for own in towers for k, v in smoothing_factors(own.encoder, sample).items()}


def space_of(vocabulary: Vocabulary) -> str | None:
    """Returns the character by which the pieces spell a space, if they do."""
    return BYTE_SPACE if vocabulary.splitting.rule == "bytes" else vocabulary.splitting.marker


def tokenizer_json(vocabulary: Vocabulary) -> str:
    """Returns a `tokenizer.json` that adds no special tokens, since the ONNX model does.

    Raises:
        InputError: If that format cannot describe the tokenizer.
    """
    described: dict[str, Any] = as_json(vocabulary) | {"post_processor": None}
    if vocabulary.splitting.rule not in ("bytes", "none"):
        # White space gives no token here, so it would only widen an added token's span.
        for token in described["added_tokens"]:
            token |= {"lstrip": False, "rstrip": False}
    if not vocabulary.splits_special_tokens:
        return json.dumps(described, ensure_ascii=False)
    # The file has no key for it, but a token that is not added is split like any text.
    kept = [token for token in described["added_tokens"] if not token["special"]]
    text = json.dumps(described | {"added_tokens": kept}, ensure_ascii=False)
    loaded = tokenizers.Tokenizer.from_str(text)
    if any(loaded.token_to_id(token["content"]) != token["id"] for token in kept):
        message = (
            "needs a tokenizer.json, which cannot say that this encoder's tokenizer has "
            "split_special_tokens. Switch that off, or remove export.onnx."
        )
        raise InputError(Problem(message, key=("export", "onnx")))
    return text
