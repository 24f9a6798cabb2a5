"""The engines that can serve a version. Each is imported only when it is asked for."""

from collections.abc import Callable

from components.base.exports import ONNX, TENSORFLOW
from components.serving.engines import LoadedModel

Loader = Callable[[str], LoadedModel]
"""Loads the version in a folder."""


def _tensorflow() -> Loader:
    from components.serving.session import Session

    return Session


def _onnx() -> Loader:
    from components.serving.onnx_session import OnnxSession

    return OnnxSession


LOADERS: dict[str, Callable[[], Loader]] = {TENSORFLOW: _tensorflow, ONNX: _onnx}
"""For each engine, a function that imports it and returns its loader."""
