"""What stops a run before it trains."""

import pytest

from pipeline.local.run import run_spec
from pipeline.local.workdir import Workdir
from schemas.errors import InputError, RunError
from schemas.spec.file import SpecFile
from tests import toy


def run(spec):
    return run_spec(SpecFile(str(spec), ["train.steps=0"]))


def test_a_blocking_anomaly_stops_the_run_before_training(tmp_path):
    spec = toy.project(tmp_path, data={"train": "train.csv", "eval": "test.csv"})
    toy.write_csv(tmp_path / "test.csv", ({**row, "text_pair": "x"} for row in toy.rows(9)))
    with pytest.raises(InputError, match=r"toy\.yaml:\d+: data\.eval: text_pair is not as in"):
        run(spec)
    assert not (tmp_path / ".weft/toy/steps/Trainer").exists()


def test_a_work_folder_takes_one_run_at_a_time(tmp_path):
    spec = toy.project(tmp_path)
    held = Workdir.choose(None, str(tmp_path), "toy").entered()
    with held, pytest.raises(RunError, match="Another run is using"):
        run(spec)
