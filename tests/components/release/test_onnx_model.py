"""One export with an int8 model: ServingCheck, the server's engine, and the manual's script."""

import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from components.release.onnx_checks import check_onnx
from components.serving.errors import RequestError
from components.serving.onnx_session import OnnxSession
from components.serving.session import Session
from components.versions import layout
from components.versions.identity import differences
from schemas.artifacts.onnx import ONNX_FOLDER, UNQUANTISED_FOLDER
from schemas.errors import InputError
from schemas.sections.data import FileLayout
from tests import toy
from tests.trainer.export.onnx.pairs import TEXTS, randomised, toy_task
from trainer.export import probes, saved_model
from trainer.export.onnx.writer import add_onnx
from trainer.io.record_io import serialise
from trainer.onnx_engine.model import OnnxModel


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    root, task = tmp_path_factory.mktemp("onnx"), toy_task("classify", pooling="mean")
    task.context.analysis.apply = lambda columns: columns
    task.context.analysis.graph = SimpleNamespace(_imported=None)
    network = randomised(task)
    network.head.bias.assign(np.zeros(3))
    saved_model.export(task, network, FileLayout(), str(root / "plain"))
    shutil.copytree(root / "plain", root / "model")
    add_onnx(task, network, "int8", str(root / "model"), str(root / "probes"))
    probes.write(task, network, str(root / "probes"))
    return SimpleNamespace(root=root, session=Session(str(root / "model")))


@pytest.fixture
def root(exported, tmp_path):
    return shutil.copytree(exported.root, tmp_path / "copy")


def failures(exported, root):
    folders = str(root / "model"), str(root / "probes")
    checks = check_onnx(*folders, exported.session.signatures, *probes.read(folders[1]))
    return " ".join(check.reason for check in checks if not check.passed)


def test_serving_check_passes_a_sound_model_and_notices_another_tokenizer(exported, root):
    assert not failures(exported, root)
    path = root / "probes" / UNQUANTISED_FOLDER / "tokenizer.json"
    path.write_text(path.read_text().replace('"lowercase": true', '"lowercase": false'))
    assert "does not give the SavedModel's answers" in failures(exported, root)


def test_serving_check_notices_a_model_that_does_not_load(exported, root):
    (root / "model" / ONNX_FOLDER / "model.onnx").write_bytes(b"half")
    assert "does not load" in failures(exported, root)


def test_both_engines_take_the_same_requests(exported):
    ours = OnnxSession(str(exported.root / "model"))
    texts = [*(text.encode() for text in TEXTS), b"not \xff\xe2\x82 UTF-8", b"a\0cat"]
    examples = np.array([serialise({"text": text}) for text in texts], object)
    for name, feeds in {
        "serving_default": {"text": np.array(texts, object)},
        "serving_examples": {"examples": examples},
        "classify": {"inputs": examples},
    }.items():
        found, expected = ours.run(name, feeds), exported.session.run(name, feeds)
        assert found.keys() == expected.keys()
        for key, values in expected.items():
            if values.dtype == object:
                assert found[key].tolist() == values.tolist()
            else:
                np.testing.assert_allclose(found[key], values, atol=0.05)
    with pytest.raises(RequestError, match="Example 1 needs one text in the feature text"):
        ours.run("classify", {"inputs": np.array([serialise({"other": "a"})], object)})


def test_a_row_gets_the_same_answer_alone_and_among_others(exported):
    model = OnnxModel(str(exported.root / "model"), cores=2)
    alone = np.concatenate([model.answer({"text": [text]})["logits"] for text in TEXTS])
    together = model.answer({"text": TEXTS * 5})["logits"]
    np.testing.assert_allclose(together, np.tile(alone, (5, 1)), atol=1e-5)


def test_the_server_refuses_weights_that_changed_since_the_push(root, monkeypatch):
    release = SimpleNamespace(files=layout.checksums(str(root / "model")))
    monkeypatch.setattr(layout, "read_release", lambda _: release)
    OnnxSession(str(root / "model"))
    with open(root / "model" / ONNX_FOLDER / "weights.bin", "r+b") as file:
        file.write(b"\1\2\3")
    with pytest.raises(RequestError, match=r"weights\.bin has changed"):
        OnnxSession(str(root / "model"))


def test_writing_over_a_loaded_models_weights_changes_no_answer(root):
    session, feeds = OnnxSession(str(root / "model")), {"text": np.array([b"my old cat"], object)}
    before = session.run("serving_default", feeds)["logits"]
    with open(path := root / "model" / ONNX_FOLDER / "weights.bin", "r+b") as file:
        file.write(bytes(path.stat().st_size))
    assert session.run("serving_default", feeds)["logits"].tolist() == before.tolist()
    with pytest.raises(InputError, match="has no ONNX model"):
        OnnxSession(str(root / "plain"))


def test_an_onnx_model_makes_another_version_and_its_lack_is_explained(root):
    manifest = json.loads((path := root / "plain/assets.extra/weft.json").read_text())
    del manifest["onnx"]  # as an earlier Weft wrote it
    path.write_text(json.dumps(manifest))
    assert differences(str(root / "plain"), str(root / "model")) == {"onnx"}
    with pytest.raises(InputError, match="has no ONNX model"):
        OnnxModel(str(root / "plain"))


def test_the_manuals_script_gives_the_same_labels_without_weft(exported, tmp_path):
    script = re.search(
        r"(?s)```python\n(import sys.*?)```", (toy.ROOT / "docs/operations/onnx.md").read_text()
    )[1]
    assert len(list(filter(None, script.splitlines()))) <= 10
    assert set(re.findall(r"(?m)^(?:from|import) (\w+)", script)) == {
        "sys",
        "onnxruntime",
        "tokenizers",
    }
    texts = [*TEXTS, *(word for words in toy.TOPICS.values() for word in words), *"0123456789"]
    line = [sys.executable, "-I", "-c", script, exported.root / "model" / ONNX_FOLDER, *texts]
    labels = subprocess.check_output(line, cwd=tmp_path).split()
    assert (
        labels == OnnxModel(str(exported.root / "model")).answer({"text": texts})["label"].tolist()
    )
    assert len(set(labels)) > 1
