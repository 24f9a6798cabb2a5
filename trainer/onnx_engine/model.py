"""A version's ONNX model, with the interface of `trainer.io.exported.Exported`."""

import functools
import itertools
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime

from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.onnx import (
    ONNX_FOLDER,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    OnnxManifest,
    Passage,
    model_file,
)
from schemas.errors import InputError, Problem, StoreError, listing
from schemas.sections.base import is_uri
from trainer.io import storage
from trainer.io.row_batches import stacked
from trainer.onnx_engine.tokens import Feeder

Arrays = dict[str, np.ndarray]
Texts = Mapping[str, Sequence[str]]

_LEAST_CHARACTERS = 400
"""A thread gets rows of its own only if they are about this long together."""
_FATAL_ONLY = 4


class OnnxModel:
    """Answers raw texts with ONNX Runtime. Several threads may call it at once.

    Args:
        folder: The version's folder.
        files: The folder of the ONNX files, if they are not the version's own.
        cores: How many cores to use. By default `OMP_NUM_THREADS`, or else all.

    Attributes:
        signatures: The inputs and outputs of each signature.

    Raises:
        InputError: If the version has no ONNX model, or it does not load.
    """

    def __init__(self, folder: str, files: str | None = None, cores: int | None = None) -> None:
        self._folder, self._files = folder, files or os.path.join(folder, ONNX_FOLDER)
        if not storage.exists(os.path.join(self._files, OnnxManifest.file_name)):
            message = (
                "has no ONNX model. Add `export: {onnx: int8}` to the spec and run it again, which "
                "does not retrain, or use the engine tensorflow."
            )
            raise InputError(Problem(message, folder))
        self._sessions: dict[tuple[str, int], Any] = {}
        self._lock, self._cores = threading.Lock(), cores or _usable_cores()
        self._pool = ThreadPoolExecutor(self._cores, "onnx")
        try:
            described = storage.read_manifest(self._files, OnnxManifest)
            self.precision, self.signatures = described.precision, described.signatures
            if is_uri(self._files):
                self._files = self._downloaded()
            self._feeder = Feeder(os.path.join(self._files, TOKENIZER_FILE), described)
        except StoreError:
            raise
        except Exception as error:  # `tokenizers` raises the base class
            raise self._damaged(error) from error

    @functools.cached_property
    def manifest(self) -> ExportManifest:
        return storage.read_manifest(self._folder, ExportManifest)

    def load_all(self) -> None:
        """Loads every graph now rather than at its first use, so that the files may go away."""
        for signature, threads in itertools.product(self.signatures, {1, self._cores}):
            self._session(signature, threads)

    def answer(self, columns: Mapping[str, Any], signature: str = "serving_default") -> Arrays:
        """Returns a signature's outputs for columns by role. It ignores the other columns.

        Texts are `bytes` in the result, as TensorFlow returns them.
        """
        if signature not in self.signatures:
            message = (
                f"its ONNX model has no signature {signature}, only {listing(self.signatures)}. "
                "Use the engine tensorflow."
            )
            raise InputError(Problem(message, self._folder))
        described = self.signatures[signature]
        texts = {
            r: list(map(_text, columns[r])) for r in described.inputs if r not in described.arrays
        }
        arrays = {role: stacked(columns[role], shape) for role, shape in described.arrays.items()}
        sizes = [sum(map(len, row)) for row in zip(*texts.values(), strict=True)]
        if not sizes:
            arrays = {role: stacked([[]], shape) for role, shape in described.arrays.items()}
            some = self._run(signature, dict.fromkeys(texts, ("",)), arrays, self._cores)
            return {name: values[:0] for name, values in some.items()}
        if (shares := min(self._cores, len(sizes), sum(sizes) // _LEAST_CHARACTERS)) < 2:
            return self._run(signature, texts, arrays, self._cores)

        # Cores that each take rows never wait for each other, as they do within one operation.
        def run(rows: np.ndarray) -> Arrays:
            own = {role: [values[row] for row in rows] for role, values in texts.items()}
            return self._run(signature, own, {r: values[rows] for r, values in arrays.items()}, 1)

        order = np.argsort(sizes)[::-1]
        parts = [order[first::shares] for first in range(shares)]
        answers = list(self._pool.map(run, parts))
        return {name: _joined([own[name] for own in answers], parts) for name in answers[0]}

    def _run(self, signature: str, texts: Texts, arrays: Arrays, threads: int) -> Arrays:
        described, (session, names) = self.signatures[signature], self._session(signature, threads)
        results = session.run(names, self._feeder.feeds(described.feeds, texts) | arrays)
        found, outputs = dict(zip(names, results, strict=True)), {}
        for name, own in described.outputs.items():
            if own.passage:
                outputs[name] = _cut(own.passage, texts, found)
            else:
                outputs[name] = _encoded(found[name]) if own.dtype == "object" else found[name]
        return outputs

    def _session(self, signature: str, threads: int) -> tuple[Any, list[str]]:
        """Returns a session with so many threads, which is made on first use, and its outputs."""
        with self._lock:
            if (signature, threads) not in self._sessions:
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads, options.log_severity_level = threads, _FATAL_ONLY
                # Otherwise idle threads spin on, and take the cores from whatever comes next.
                options.add_session_config_entry("session.force_spinning_stop", "1")
                path = os.path.join(self._files, model_file(signature))
                try:
                    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
                except Exception as error:  # ONNX Runtime's errors share no other class
                    raise self._damaged(error) from error
                names = [own.name for own in session.get_outputs()]
                self._sessions[signature, threads] = session, names
            return self._sessions[signature, threads]

    def _downloaded(self) -> str:
        local = tempfile.mkdtemp(prefix="weft-")
        weakref.finalize(self, shutil.rmtree, local, ignore_errors=True)
        for name in (TOKENIZER_FILE, WEIGHTS_FILE, *map(model_file, self.signatures)):
            storage.copy_file(os.path.join(self._files, name), os.path.join(local, name))
        return local

    def _damaged(self, error: Exception) -> InputError:
        reason = str(error).partition("\n")[0].strip(" .")[-300:]
        message = f"its ONNX model does not load: {reason}. Restore its files, or name another."
        return InputError(Problem(message, self._folder))


@functools.cache
def _usable_cores() -> int:
    """Returns the cores that this process may use. ONNX Runtime would count the machine's."""
    import joblib

    limit = os.environ.get("OMP_NUM_THREADS", "")
    return (int(limit) if limit.isdecimal() else 0) or int(joblib.cpu_count())


def _text(value: str | bytes) -> str:
    """Reads bytes that are not UTF-8 as U+FFFD, as the SavedModel does."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _encoded(texts: np.ndarray) -> np.ndarray:
    return np.array([own.encode() for own in texts.ravel()], object).reshape(texts.shape)


def _joined(answers: Sequence[np.ndarray], parts: Sequence[np.ndarray]) -> np.ndarray:
    """Puts each answer at its rows. An output without a fixed width is padded with "" or 0."""
    shape = sum(map(len, parts)), *np.max([own.shape for own in answers], 0)[1:]
    whole = np.full(shape, b"" if answers[0].dtype == object else 0, answers[0].dtype)
    for rows, own in zip(parts, answers, strict=True):
        cells = (rows, *map(slice, own.shape[1:]))
        whole[cells] = own
    return whole


def _cut(passage: Passage, texts: Texts, found: Arrays) -> np.ndarray:
    starts, ends = found[passage.starts], found[passage.ends]
    cells = np.full(starts.shape, b"", object)
    for cell in zip(*np.nonzero((starts >= 0) & (ends > starts)), strict=True):
        cells[cell] = texts[passage.role][cell[0]][starts[cell] : ends[cell]].encode()
    return cells
