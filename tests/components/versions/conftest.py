import uuid

import pytest

from tests import fake_versions


@pytest.fixture
def base(tmp_path):
    return tmp_path / "serving"


@pytest.fixture
def run(base):
    """Exports a model anew and pushes it, as a run in a clean work folder does."""

    def run(weights, accuracy=0.9, release=None, **settings):
        candidate = fake_versions.export(base.parent / uuid.uuid4().hex, weights, **settings)
        return fake_versions.push(candidate, base, accuracy, **release or {})

    return run
