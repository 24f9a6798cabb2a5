import ctypes
import gc
import os

import hypothesis
import pytest

from tests import stores
from tests.stores import bucket, gcs, gcs_emulator, minio, s3  # noqa: F401 (fixtures)
from trainer.environment import set_defaults

set_defaults()
stores.keep_off_the_cloud()
# Toy models gain nothing from threads, and the other worker needs its core.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

LONGEST = ("tests/trainer/tasks/test_contract.py", "tests/stored/", "tests/e2e/", "tests/weft/")


def pytest_collection_modifyitems(items):
    """Starts with the longest files, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(LONGEST))


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    if item.get_closest_marker("slow") and (nextitem is None or nextitem.path != item.path):
        free_traced_graphs()


def free_traced_graphs():
    """Frees a finished file's networks, which would otherwise pile up in a worker's memory.

    TensorFlow registers each `tf.custom_gradient` that it traces for good, and with it the graph
    and the weights that the graph has read.
    """
    from tensorflow.python.framework import ops

    registered = ops._gradient_registry._registry
    for name in [name for name in registered if name.startswith("CustomGradient-")]:
        del registered[name]
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
