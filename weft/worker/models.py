"""The worker's side of `weft.Model`. It keeps the last few models loaded."""

import contextlib
import functools
import os
import typing
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from components.base.exports import TENSORFLOW, engine_folder, load_export
from components.inference import bulk, embedding, explanations, predictions
from components.inference.memory_rows import MemoryRows
from components.readers.table import Table
from components.versions.store import find_export
from pipeline.cli.embed import embed as embed_command
from pipeline.cli.output import absolute
from pipeline.cli.predict import predict as predict_command
from pipeline.local import logs
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, listing, unknown
from trainer.io.row_batches import batches
from weft.worker import frames, freshness

if typing.TYPE_CHECKING:
    from trainer.io.exported import Exported

MODELS_KEPT = 4
IN_MEMORY = "<rows in memory>"

Rows = list[tuple[int, bulk.Values]]


def load(model: str, engine: str = TENSORFLOW) -> dict[str, Any]:
    warnings: list[str] = []
    with logs.redirected(os.devnull), logs.warnings_to(warnings.append):
        folder = find_export(absolute(model))[0].rstrip("/")
    with loaded(folder, engine):
        return {"folder": folder, "warnings": warnings}


def describe(folder: str, engine: str = TENSORFLOW) -> dict[str, Any]:
    with loaded(folder, engine) as export:
        manifest = export.manifest
    return {
        "task": manifest.task.type,
        "labels": manifest.vocabularies.get("label", []),
        "inputs": [role.name for role in manifest.inputs],
        "outputs": manifest.answer_keys,
    }


def predict(folder: str, table: frames.Frame, engine: str = TENSORFLOW) -> dict[str, Any]:
    with loaded(folder, engine) as export:
        answers = list(predictions.answers(export, _input_rows(export, table)))
        return {"answers": answers, "columns": export.manifest.answer_keys}


def explain(
    folder: str, table: frames.Frame, method: explanations.Method, engine: str = TENSORFLOW
) -> dict[str, Any]:
    if method not in (methods := typing.get_args(explanations.Method)):
        raise InputError(Problem(unknown("method", method, methods)))
    with loaded(folder, engine) as export:
        explanations.check_explains(folder, export.manifest)
        answers = []
        for number, row in _input_rows(export, table):
            [found] = explanations.explain(export, [row], method)
            ids = predictions.ids_of(export.manifest, number, row)
            answers.append(ids | found.model_dump(exclude_none=True))
    fields = explanations.Explanation.model_fields
    columns = [name for name in fields if name != "baseline" or method == "integrated"]
    return {"answers": answers, "columns": columns}


def embed(
    folder: str, table: frames.Frame, queries: bool, engine: str = TENSORFLOW
) -> dict[str, Any]:
    role, vectors, cut = "query" if queries else "document", [], 0
    with loaded(folder, engine) as export:
        rows = text_rows(folder, export, table, role)
        # Without rows, an empty text tells how wide the empty result is.
        for batch in batches(rows or [(1, {role: ""})]):
            answer = embedding.embed(export, batch, role)
            vectors.append(answer["vector"])
            if not queries:
                has_more = (answer["window_starts"][:, 1:] >= 0).any(axis=1)
                cut += int(np.count_nonzero(has_more | (answer["unread_tokens"] > 0)))
    return {"vectors": np.concatenate(vectors)[: len(rows)], "cut": cut}


def embed_windows(folder: str, table: frames.Frame, engine: str = TENSORFLOW) -> dict[str, Any]:
    windows, cut = [], 0
    with loaded(folder, engine) as export:
        for batch in batches(text_rows(folder, export, table, "document")):
            answer = embedding.embed(export, batch, "document")
            cut += int(np.count_nonzero(answer["unread_tokens"]))
            for row in embedding.vector_table(batch, answer, "document").to_pylist():
                windows.append(row | {"vector": np.array(row["vector"], np.float32)})
    return {"windows": windows, "cut": cut}


def predict_file(folder: str, **arguments: Any) -> None:
    freshness.clear_step_caches()
    predict_command(folder, **arguments)


def embed_file(folder: str, **arguments: Any) -> None:
    freshness.clear_step_caches()
    embed_command(folder, **arguments)


@contextlib.contextmanager
def loaded(folder: str, engine: str) -> Iterator["Exported"]:
    """Yields the model that is in the folder now, and silences TensorFlow meanwhile."""
    with logs.redirected(os.devnull):
        yield _load(folder, engine, freshness.folder_state(folder))


@functools.lru_cache(maxsize=MODELS_KEPT)
def _load(folder: str, engine: str, state: object) -> "Exported":
    """`state` is only there to be part of the cache's key."""
    freshness.clear_step_caches()
    return load_export(engine_folder(find_export(folder)[0], engine))


def input_table(manifest: ExportManifest, table: frames.Frame) -> Table:
    """Opens rows in memory as a model's inputs."""
    inputs = [manifest.layout.column(own.name) or own.name for own in manifest.inputs]
    return predictions.open_rows(_reader(manifest, table, inputs), manifest)


def _input_rows(export: "Exported", table: frames.Frame) -> Rows:
    with frames.naming_rows({IN_MEMORY: table}):
        return list(bulk.numbered_rows([input_table(export.manifest, table)]))


def text_rows(folder: str, export: "Exported", table: frames.Frame, role: str) -> Rows:
    with frames.naming_rows({IN_MEMORY: table}):
        reader = _reader(export.manifest, table, [role])
        texts = embedding.open_rows(reader, folder, export.manifest, role)
        return list(bulk.numbered_rows([texts], id_role=f"{role}_id"))


def _reader(manifest: ExportManifest, table: frames.Frame, inputs: Sequence[str]) -> MemoryRows:
    """A bare text becomes a row with the one column in `inputs`."""
    if "columns" in table:
        names = table["names"]
        rows = [dict(zip(names, own, strict=True)) for own in zip(*table["columns"], strict=True)]
    else:
        if len(inputs) > 1 and not all(isinstance(row, dict) for row in table["rows"]):
            message = f"this model has several inputs. Give dicts with the keys: {listing(inputs)}."
            raise InputError(Problem(message, IN_MEMORY))
        rows = [row if isinstance(row, dict) else {inputs[0]: row} for row in table["rows"]]
        names = list(dict.fromkeys(name for row in rows for name in row)) if rows else list(inputs)
    return MemoryRows(IN_MEMORY, manifest.layout, names, frames.listed(rows))
