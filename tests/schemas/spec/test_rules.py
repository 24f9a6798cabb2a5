"""Rules that cannot be meant as they are written."""

import pytest

from pipeline.scaffold import preflight
from schemas.errors import InputError
from schemas.sections.gate import Rule
from schemas.spec.file import SpecFile
from schemas.spec.rule_checks import idle_limits
from tests import toy


@pytest.mark.parametrize(
    ("rule", "finding"),
    [
        (
            {"metric": "accuracy", "max_drop": 2},
            "cannot fail, since accuracy runs from 0 to 1. For 2%",
        ),
        ({"metric": "ndcg@10", "max_drop": 1}, "cannot fail"),
        ({"metric": "f1", "label": "each", "at_least": 0}, "cannot fail"),
        ({"metric": "auc", "at_most": 1}, "cannot fail"),
        ({"metric": "mae", "at_least": 0}, "cannot fail"),
        ({"metric": "accuracy", "at_least": 90}, "cannot be met"),
        ({"metric": "perplexity", "at_most": 0.5}, "cannot be met"),
        ({"metric": "accuracy", "at_least": 1, "max_drop": 0.5}, None),
        ({"metric": "bleu", "max_drop": 2}, None),
        ({"metric": "pearson", "at_least": 0}, None),
        ({"metric": "mae", "max_drop": 200}, None),
        ({"metric": "profit", "at_least": 0}, None),
    ],
)
def test_limits_outside_a_metrics_range(rule, finding):
    assert [finding in own.message for own in idle_limits([Rule(**rule)])] == [True] * bool(finding)


def test_weft_check_names_the_line_and_lets_the_spec_run(tmp_path):
    toy.project(tmp_path, gate=[{"metric": "accuracy", "max_drop": 2}])
    done = toy.command("weft", "check", "toy.yaml", cwd=tmp_path)
    line = next(n for n, own in enumerate((tmp_path / "toy.yaml").open(), 1) if "max_drop" in own)
    assert done.returncode == 0
    assert f"toy.yaml:{line}: gate.0.max_drop: this limit cannot fail" in done.stderr
    assert "is sound" not in done.stderr


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"gate": [{"metric": "precision", "at_least": 1}]}, "say whose precision is meant"),
        ({"gate": [{"metric": "auc", "label": "x", "at_least": 1}]}, "`label` goes with"),
        ({"gate": [{"metric": "auc", "slice": "id", "beats_trivial": True}]}, "over all eval rows"),
        ({"gate": [{"metric": "auc", "beats_trivial": False}]}, "a rule needs"),
        ({"task": "regress", "gate": [{"metric": "f1", "label": "x", "at_least": 1}]}, "unknown"),
        ({"task": "pretrain", "data": {"train": "train.csv", "retired": "x"}}, "has none"),
    ],
)
def test_keys_that_could_only_be_ignored_are_refused(tmp_path, sections, message):
    with pytest.raises(InputError, match=message):
        preflight.check(SpecFile(str(toy.project(tmp_path, **sections))))
