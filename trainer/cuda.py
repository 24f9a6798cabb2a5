"""Finds and loads NVIDIA's libraries, without importing TensorFlow.

TensorFlow opens them by name, and finds those of the `gpu` extra through its RUNPATH. That of
TensorFlow 2.21 lacks cuSOLVER's folder, so it would skip every GPU. The dynamic loader answers a
name with a library that is loaded already, so loading cuSOLVER first repairs it.
"""

import contextlib
import ctypes
import os
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import PathFinder

DRIVER = "libcuda.so.1"
_CUSOLVER = ("cusolver", "libcusolver.so.11")


def required_libraries(cudnn_version: str) -> list[tuple[str, str]]:
    """Returns each library without which TensorFlow uses no GPU, as its wheel's folder and name."""
    return [
        ("cuda_runtime", "libcudart.so.12"),
        ("cublas", "libcublas.so.12"),
        ("cublas", "libcublasLt.so.12"),
        ("cufft", "libcufft.so.11"),
        _CUSOLVER,
        ("cusparse", "libcusparse.so.12"),
        ("cudnn", f"libcudnn.so.{cudnn_version}"),
    ]


def locate(folder: str, name: str) -> str | None:
    """Returns a library's path in `LD_LIBRARY_PATH` or else in its wheel, as TensorFlow looks."""
    wheels = PathFinder.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or ()
    folders = [
        *filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)),
        *(os.path.join(root, folder, "lib") for root in roots),
    ]
    return next(filter(os.path.isfile, (os.path.join(each, name) for each in folders)), None)


def preload_for_tensorflow() -> None:
    """Loads cuSOLVER when TensorFlow is imported, so that other processes do not pay for it."""
    if "tensorflow" in sys.modules:
        _preload()
    else:
        sys.meta_path.insert(0, _OnImport())


class _OnImport(MetaPathFinder):
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "tensorflow":
            _preload()


def _preload() -> None:
    if path := locate(*_CUSOLVER):
        # Without a driver it is of no use. `survey_gpus` explains any failure.
        with contextlib.suppress(OSError):
            ctypes.CDLL(DRIVER)
            ctypes.CDLL(path)
