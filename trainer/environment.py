"""Settings of the process, to be made before TensorFlow is imported."""

import atexit
import gc
import os


def set_defaults() -> None:
    """Sets TensorFlow's environment variables, unless they are set, and tunes the collector."""
    # Otherwise one process takes all of a GPU's memory, and leaves none for ServingCheck's.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # TensorFloat-32 keeps 10 bits of a float32's 23, and the export must answer as the network did.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
    # Imports and graphs make millions of long-lived objects. Scanning them for garbage as often as
    # Python would, and again at exit, takes a third of a command's start-up.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
