import pytest

from components.base.exports import TENSORFLOW
from components.serving import loaders, watcher
from tests import served


@pytest.fixture
def plain(monkeypatch):
    """Puts `served.Plain` in TensorFlow's place, and has servers poll often."""
    monkeypatch.setitem(loaders.LOADERS, TENSORFLOW, lambda: served.Plain)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.01)
    served.Plain.gate.clear()
    served.Plain.runs.clear()
    yield served.Plain
    served.Plain.gate.set()
