import pytest

from components.serving import engines, loaders, watcher
from tests import served


@pytest.fixture
def plain(monkeypatch):
    """Puts `served.Plain` in TensorFlow's place, and has servers poll often."""
    monkeypatch.setitem(loaders.LOADERS, engines.TENSORFLOW, lambda: served.Plain)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.01)
    served.Plain.gate.clear()
    served.Plain.runs.clear()
    yield served.Plain
    served.Plain.gate.set()
