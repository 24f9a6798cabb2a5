"""Settings of the process, to be made before NumPy and TensorFlow are imported."""

import atexit
import contextlib
import gc
import os
import platform


def set_defaults() -> None:
    """Sets the libraries' environment variables, unless they are set, and tunes the collector."""
    # Otherwise one process takes all of a GPU's memory, and leaves none for ServingCheck's.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # TensorFloat-32 keeps 10 bits of a float32's 23, and the export must answer as the network did.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    # TensorFlow itself uses oneDNN only with AVX-512 or newer, but it is the faster with AVX2 too.
    if platform.machine() == "x86_64":
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    # NumPy 1.26's OpenBLAS takes a CPU that is newer than itself for one without any AVX, and its
    # matrix products are then several times slower.
    if _has_avx512():
        os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
    # Imports and graphs make millions of long-lived objects. Scanning them for garbage as often as
    # Python would, and again at exit, takes a third of a command's start-up.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def _has_avx512() -> bool:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as lines:
        flags = next((line for line in lines if line.startswith("flags")), "").split()
        return {f"avx512{kind}" for kind in ("f", "cd", "bw", "dq", "vl")} <= set(flags)
    return False
