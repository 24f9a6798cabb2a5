import pytest

from components.serving import engines, watcher
from tests import served


@pytest.fixture
def plain(monkeypatch):
    """Puts `served.Plain` in TensorFlow's place, and has servers poll often."""
    monkeypatch.setitem(engines.LOADERS, engines.TENSORFLOW, "tests.served:Plain")
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.01)
    served.Plain.gate.clear()
    served.Plain.runs.clear()
    yield served.Plain
    served.Plain.gate.set()
