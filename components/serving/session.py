"""Runs an export in a `tf.Session`, as TensorFlow Serving does.

This file imports nothing from Weft, because `export_checks.py` runs a copy of it in a clean
process.
"""

import pickle
import re
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the word-piece operation)


class Session:
    def __init__(self, folder: str) -> None:
        # Without `allow_growth`, the first version would take all of a GPU's memory.
        config = tf.compat.v1.ConfigProto(gpu_options={"allow_growth": True})
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        weakref.finalize(self, self._session.close)
        with self._session.graph.as_default():
            loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], folder)
        # Copy the signatures, because a reference would keep the entire graph's proto alive.
        self.signatures: dict[str, Any] = {
            name: type(signature).FromString(signature.SerializeToString())
            for name, signature in loaded.signature_def.items()
        }

    def run(self, name: str, feeds: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        # Always fetch all outputs, because the session re-optimises the graph for each new set.
        signature = self.signatures[name]
        fetches = {key: info.name for key, info in signature.outputs.items()}
        fed = {signature.inputs[key].name: values for key, values in feeds.items()}
        return {
            key: np.asarray(values, object if isinstance(values, bytes) else None)
            for key, values in self._session.run(fetches, fed).items()
        }


def reason(error: BaseException) -> str:
    """Returns an error's cause on one line, without TensorFlow's details of the graph."""
    if not isinstance(error, tf.errors.OpError):
        return " ".join(str(error).split()) or type(error).__name__
    # A session re-raises its error with a Python traceback in the message, so use the original.
    if isinstance(error.__context__, tf.errors.OpError):
        return reason(error.__context__)
    return " ".join(re.sub(r"(?s)\{\{.*?\}\}|\n\s*\[\[.*", "", error.message).split())


def answer_file(folder: str, questions: str, answers: str) -> None:
    """Loads an export, runs the requests in one pickle file, and writes the results to another.

    Args:
        folder: The export's folder.
        questions: The path of a pickled list of (signature, feeds) pairs.
        answers: The path for the pickled results: a list with each request's outputs or error
            message, or a single error message if the export does not load.
    """

    def attempt(function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:
            return reason(error)

    result = attempt(Session, folder)
    if isinstance(result, Session):
        result = [
            attempt(result.run, *asked) for asked in pickle.loads(Path(questions).read_bytes())
        ]
    Path(answers).write_bytes(pickle.dumps(result))
