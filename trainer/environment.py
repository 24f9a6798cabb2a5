"""Settings that TensorFlow reads from the environment before it first touches a GPU."""

import os


def set_defaults() -> None:
    # Otherwise one process takes all of a GPU's memory, and leaves none for ServingCheck's.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # TensorFloat-32 keeps 10 bits of a float32's 23, and the export must answer as the network did.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")
