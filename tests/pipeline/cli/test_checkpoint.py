"""`weft checkpoint`, as a user runs it."""

import json
import os

import numpy as np
import pytest

from tests import toy
from tests.trainer.checkpoint import models
from trainer.encoders import pretrained

WEIGHTS = models.random_weights("head")


@pytest.fixture
def weft(tmp_path):
    pretrained.write_safetensors(str(tmp_path / "mine/model.safetensors"), WEIGHTS)
    (tmp_path / "mine/config.json").write_text(models.CONFIG.model_dump_json())
    (tmp_path / "mine/vocab.txt").write_text("\n".join(toy.PIECES), encoding="utf-8")
    return lambda line: toy.command("weft", "checkpoint", *line.split(), cwd=tmp_path)


def test_a_conversion_is_listed_shown_grouped_and_compared(weft, tmp_path):
    assert "BertForSequenceClassification" in weft("convert mine out/hf").stdout
    listed = weft("list out/hf classifier").stdout.splitlines()
    assert listed == ["classifier.bias    float32  [3]", "classifier.weight  float32  [3, 8]"]
    shown = json.loads(weft("show out/hf head/bias:0 --json").stdout)
    assert (shown["name"], shown["values"]) == ("classifier.bias", WEIGHTS["head/bias"].tolist())
    weft("show out/hf --embeddings --output words.npy")
    np.testing.assert_equal(np.load(tmp_path / "words.npy"), WEIGHTS["encoder/embeddings/words"])
    last = weft("layers out/hf").stdout.splitlines()[-1]
    assert " ".join(last.split()) == "classifier dense kernel [3, 8], bias [3]"

    weft("convert out/hf all.npz")
    assert weft("diff mine all.npz").stdout == "41 variables equal.\n"
    weft("convert mine bare --encoder-only")
    found = json.loads(weft("diff mine bare --json").stdout)
    assert (found["same"], found["only_first"]) == (False, ["head/bias", "head/kernel"])


def test_a_truncated_checkpoint_gets_one_line_and_no_logs(weft, tmp_path):
    data = models.push(tmp_path / "serving/1", WEIGHTS) + "/variables/variables.data-00000-of-00001"
    os.truncate(data, 100)
    result = weft("convert serving out")
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert line.startswith(f"{os.path.relpath(data, tmp_path)}: is cut short")
    assert sorted(os.listdir(tmp_path)) == ["mine", "serving"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("convert mine mine", "mine: exists already"),
        ("convert mine m.ONNX", "m.ONNX: this command writes no .onnx file"),
        ("convert mine a.caffemodel", "--prototxt: is needed"),
        ("convert mine a.npz --tower query", "--tower: does not apply to npz"),
        ("list mien", 'mien: is no file, folder or checkpoint prefix. Did you mean "mine"?'),
        ("list mine --shape big", "--shape: write sizes"),
    ],
)
def test_a_mistake_is_explained(weft, line, message):
    result = weft(line)
    assert (result.returncode, result.stderr[: len(message)]) == (2, message)
