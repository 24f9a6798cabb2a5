"""`weft audit` from the files to the sheet, with a bag of words in place of an encoder's work."""

import csv
import json

import numpy as np
import pytest

from components.labelling import frozen_vectors
from pipeline.experiments.project import Project
from pipeline.labelling.audit import audit
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import toy
from tests.trainer.checkpoint import models
from trainer.encoders import pretrained
from trainer.encoders.usage import Usage
from trainer.tasks.linear_probe import unit_length


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    usage = Usage(pooling="mean", similarity="cosine")
    return models.push(tmp_path_factory.mktemp("encoder"), models.random_weights(), usage)


def test_frozen_vectors_are_the_encoders_own(encoder):
    found, texts = pretrained.find(encoder), ["my old dog", "soup", "the red saw is here !"]
    expected = unit_length(models.answers(found, texts, "mean"))
    assert frozen_vectors.embed(found, texts, 128) == pytest.approx(expected, abs=1e-5)


def test_the_sheet_leads_to_the_wrong_line_and_a_second_audit_embeds_only_what_is_new(
    tmp_path, encoder, monkeypatch
):
    embedded = []

    def embed(_, texts, length):
        embedded.append(len(texts))
        topics = [
            [{*text.split()} & {*own} != set() for own in toy.TOPICS.values()] for text in texts
        ]
        return np.pad(np.array(topics, np.float32), [(0, 0), (0, 5)])

    monkeypatch.setattr(frozen_vectors, "embed", embed)
    spec = toy.project(tmp_path, model={"encoder": encoder})
    project, rows = Project.of(SpecFile(str(spec)), None), list(toy.rows(60))
    right = rows[7]["label"]
    rows[7]["label"] = next(label for label in toy.TOPICS if label != right)
    toy.write_csv(tmp_path / "train.csv", rows)
    result = audit(project, str(tmp_path / "suspects.csv"))
    with open(tmp_path / "suspects.csv", encoding="utf-8-sig") as file:
        worst, second, *_ = csv.DictReader(file)
    assert list(worst)[:7] == ["id", "file", "line", "text", "label", "suggested_label", "score"]
    assert (worst["id"], worst["line"], worst["suggested_label"]) == ("0007", "9", right)
    assert float(worst["score"]) > 0.5 > float(second["score"])
    assert json.loads(json.dumps(result))["warnings"] == []

    rows[7] |= {"label": right, "text": rows[7]["text"] + " again"}
    toy.write_csv(tmp_path / "train.csv", rows)
    assert audit(project, None)["rows"][0]["score"] < 0.5
    assert embedded[1:] == [1]


@pytest.mark.parametrize(
    ("overrides", "output", "message"),
    [
        ([], "train.csv", "would be a file of data.train"),
        (["data.train='*.csv'"], "suspects.csv", "would be a file of data.train"),
        (["task=regress"], "suspects.csv", "is for texts with labels"),
    ],
)
def test_refused(tmp_path, overrides, output, message):
    project = Project.of(SpecFile(str(toy.project(tmp_path)), overrides), None)
    with pytest.raises(InputError, match=message):
        audit(project, str(tmp_path / output))
