"""Trying without deploying: `--no-push`, `runs`, `compare` and `promote` on one real project."""

import json
import os
import shutil

import pytest
from typer.testing import CliRunner

from components.versions import identity
from components.versions.listing import list_versions
from pipeline.cli import app
from pipeline.experiments.comparison import compare
from pipeline.experiments.listing import list_runs
from pipeline.experiments.project import Project
from pipeline.experiments.promotion import promote
from pipeline.local.run import run_spec
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import toy

pytestmark = pytest.mark.slow


def project(spec, *overrides):
    return Project.of(SpecFile(str(spec), overrides), None)


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    """Run 1 is untrained and run 2 is good. Both passed an empty gate, and neither was pushed."""
    folder = tmp_path_factory.mktemp("experiments")
    spec = toy.project(folder, data={"train": "train.csv", "eval": 0.3})
    settings = (["train.epochs=0"], ["train.epochs=12"])
    return spec, [run_spec(SpecFile(str(spec), [*own, "push.enabled=false"])) for own in settings]


def test_a_run_that_may_not_push_is_judged_and_listed(tried):
    spec, outcomes = tried
    assert [(own.number, own.verdict.blessed, own.push.version) for own in outcomes] == [
        (1, True, None),
        (2, True, None),
    ]
    assert not spec.with_name("serving").exists()
    with open(outcomes[1].report) as report:
        assert "Passed the gate, and not pushed" in report.read()
    listed = list_runs(project(spec))
    assert [own["settings"] for own in listed] == [{"train.epochs": 0}, {"train.epochs": 12}]
    assert [own["eval_set"] for own in listed] == ["A", "A"]
    assert "train.epochs: 12" in CliRunner().invoke(app, ["runs", str(spec)]).stdout


def test_a_comparison_agrees_with_each_runs_own_evaluation(tried):
    spec, outcomes = tried
    result = compare(project(spec), "1", "2")
    before, after = (own.evaluation.metrics["accuracy"] for own in outcomes)
    accuracy = result["metrics"]["accuracy"]
    assert (accuracy["first"], accuracy["second"]) == pytest.approx((before, after))
    assert 0 < accuracy["change"]["low"] < after - before < accuracy["change"]["high"]
    assert len(result["fixed"]) - len(result["broken"]) == round((after - before) * result["rows"])
    assert all(own["second"] == own["expected"] != own["first"] for own in result["fixed"])


def test_a_comparison_leaves_out_the_rows_that_a_model_was_trained_on(tried):
    spec, outcomes = tried
    result = compare(project(spec, "data.eval=0.6"), "1", "2")
    assert result["rows"] == outcomes[0].evaluation.rows
    assert any(note.startswith("Left out") for note in result["notes"])


def test_a_promotion_pushes_that_model_through_the_gate_of_the_day(tried):
    spec, outcomes = tried
    data = spec.with_name("train.csv")
    moved = data.rename(data.with_name("moved.csv"))
    strict = json.dumps([{"metric": "log_loss", "at_most": 1e-9}])
    assert not promote(project(spec, f"gate={strict}"), 2).verdict.blessed

    version = promote(project(spec), None).push.version
    assert identity.is_same_model(version, f"{outcomes[1].folders['model']}/Format-Serving")
    # Run 1 passed while nothing was in service.
    late = promote(project(spec), 1)
    assert (late.verdict.blessed, late.baseline) == (False, "version 1")
    assert not promote(project(spec), 2).push.is_new
    [listed] = list_versions(os.path.dirname(version))
    assert listed["eval_rows"] == outcomes[1].evaluation.rows
    assert [own["pushed"] for own in list_runs(project(spec))] == [None, version]

    moved.rename(data)
    same = compare(project(spec), "v1", "2")
    assert (same["first"]["name"], same["fixed"], same["broken"]) == ("version 1", [], [])
    shutil.rmtree(outcomes[0].folders["model"])
    with pytest.raises(InputError, match="run 1 has lost its model"):
        promote(project(spec), 1)
