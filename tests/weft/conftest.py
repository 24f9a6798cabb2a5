import pytest

import weft


@pytest.fixture(scope="module", autouse=True)
def _no_worker_outlives_its_tests():
    yield
    weft.shutdown()
