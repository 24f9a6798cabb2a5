import json

import pytest

from tests import toy
from trainer.encoders.families import FAMILIES


@pytest.fixture(scope="session")
def peers(tmp_path_factory):
    """Gives what tests/peers/families.py prints, and as `root` where it saved its models."""
    root = tmp_path_factory.mktemp("families")
    words = [*toy.PIECES[6:], "query", "passage", ":"]
    found = toy.peer("families.py", root, json.dumps(list(FAMILIES)), json.dumps(words))
    return found | {"root": root}
