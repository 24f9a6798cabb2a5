import os

import hypothesis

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
