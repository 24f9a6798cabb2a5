"""One folder of versions through a good model, a bad one, a changed one and a rollback."""

import html.parser
import json
import pathlib
import random
import shutil
import types

import pytest
import tensorflow as tf

from components.evaluation.scorer.baseline import obstacle
from components.serving.warmup import WARMUP_FILE
from components.versions import store
from pipeline.local.run import run_spec
from schemas.spec.file import SpecFile
from tests import served, toy

MARKUP = "<script>alert(1)</script><img src=x>"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    data = {"train": "train.csv", "eval": "test.csv", "validation": 0}
    spec, base = (
        toy.project(folder, data=data, evaluate={"slices": ["team"]}),
        folder / "serving/toy",
    )
    rows = list(toy.rows(400))
    held_out = [{**row, "team": MARKUP} for row in [*toy.rows(90, seed=1), rows[0]]]
    toy.write_csv(
        folder / "test.csv", [*held_out, {**held_out[0], "text": MARKUP, "label": MARKUP}]
    )

    def run(*overrides):
        return run_spec(SpecFile(str(spec), ["train.epochs=20", *overrides]))

    good = run()
    labels = random.Random(0).sample([row["label"] for row in rows], len(rows))
    toy.write_csv(
        folder / "train.csv", ({**r, "label": x} for r, x in zip(rows, labels, strict=True))
    )
    with served.running(base) as server:
        bad = run()
        answer = served.curl(f"{server.url}:predict", {"instances": ["my old cat"]})

    extra = [{"id": "", "text": f"my {word} !", "label": "filler"} for word in toy.FILLER] * 12
    toy.write_csv(folder / "train.csv", rows + extra)
    rules = [
        {"metric": "accuracy", "max_drop": 0.2, "confidence": 0.95, "slice": "team"},
        {"metric": "latency_ms", "at_most": 1e6},
    ]
    failing = run(
        f"gate={json.dumps([*rules, {'examples': [{'text': 'a cat', 'label': 'tool'}]}])}"
    )
    changed = run(
        f"gate={json.dumps([*rules, {'examples': [{'text': 'a cat', 'label': 'animal'}]}])}"
    )
    return types.SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def rerun(story, tmp_path_factory):
    """Runs the first version's own weights again, against a copy of that version."""

    def run(*overrides, folder=None):
        base = folder or tmp_path_factory.mktemp("serving")
        if not folder:
            shutil.copytree(story.base / "1", base / "1")
        start = [f"model.encoder={story.base / '1'}", "train.epochs=0", f"push.to={base}"]
        return story.run(*start, *overrides), base

    return run


def reasons(outcome, passed=True):
    return "\n".join(check.reason for check in outcome.verdict.checks if check.passed == passed)


def test_a_first_model_is_pushed_with_its_manifest_and_warm_up(story):
    assert "no earlier version" in reasons(story.good)
    assert any("have the inputs of a training row" in warning for warning in story.good.warnings)
    release = store.read_release(str(story.base / "1"))
    assert release.metrics["accuracy"] == story.good.evaluation.metrics["accuracy"] > 0.9
    assert {pathlib.Path(path).name for path in release.data} == {"train.csv", "test.csv"}
    assert list(tf.data.TFRecordDataset(str(story.base / "1" / WARMUP_FILE)))
    assert pathlib.Path(story.good.folders["blessing"], "BLESSED").exists()


def test_without_a_gate_a_worse_model_is_refused_and_the_endpoint_keeps_the_first(story):
    assert story.bad.push.version is None
    assert "is significantly worse" in reasons(story.bad, passed=False)
    assert story.bad.evaluation.baseline_metrics == pytest.approx(story.good.evaluation.metrics)
    assert pathlib.Path(story.bad.folders["blessing"], "NOT_BLESSED").exists()
    assert story.answer[1]["predictions"][0]["label"] == "animal"


def test_a_failed_example_alone_refuses_and_a_new_rule_needs_no_new_scores(story):
    assert reasons(story.failing, False) == 'the example "a cat" gave label "animal", not "tool"'
    rerun = {name for name, run in story.changed.steps.items() if not run.cached}
    assert rerun == {"Evaluator", "Pusher", "Report"}


def test_changed_labels_and_drift_are_stated(story):
    assert story.changed.push.version == str(story.base / "2")
    assert "labels differ from those of version 1 (new: filler)" in reasons(story.changed)
    assert any(warning.startswith("Drift in label") for warning in story.changed.warnings)


def test_a_declared_rename_is_no_gain_no_loss_and_no_drift(story, rerun):
    toy.write_csv(story.folder / "first.csv", story.rows)
    rename = "data.train=first.csv", "data.relabel={animal: zoo}"
    gain, base = rerun(*rename, "gate=[{metric: accuracy, min_gain: 0}]")
    assert "as in version 1; the rule requires a gain" in reasons(gain, passed=False)
    assert gain.evaluation.metrics == pytest.approx(gain.evaluation.baseline_metrics)
    plain, _ = rerun(*rename, "gate=[{metric: recall, label: zoo, max_drop: 0}]", folder=base)
    assert plain.push.version == str(base / "2")
    assert not any("Drift" in warning or "lost" in warning for warning in plain.warnings)


@pytest.mark.slow
def test_lost_labels_are_refused_until_they_are_retired(story, rerun):
    toy.write_csv(story.folder / "cut.csv", (row for row in story.rows if row["label"] != "tool"))
    cut = "data.train=cut.csv", "train.epochs=5"
    lost, base = rerun(*cut, "data.eval=0.2", "evaluate.slices=[]")
    assert "have lost 1 label that made up 3" in reasons(lost, passed=False)
    retired, _ = rerun(*cut, "data.retired=tool", folder=base)
    assert retired.push.version == str(base / "2")
    assert any("with a retired label left out" in note for note in retired.evaluation.notes)


@pytest.mark.slow
def test_a_copy_of_the_training_rows_is_no_evidence(story, rerun):
    shutil.copy(story.folder / "train.csv", story.folder / "copy.csv")
    copy = "data.eval=copy.csv", "data.validation=0.1", "evaluate.slices=[]"
    outcome, _ = rerun(*copy, "train.steps=1")
    assert "have every eval row too" in reasons(outcome, passed=False)


def test_a_damaged_version_in_service_is_no_free_pass(story, tmp_path):
    (tmp_path / "saved_model.pb").write_text("cut short")
    assert "cannot be loaded" in obstacle(str(tmp_path), str(story.base / "1"))


def test_the_report_of_a_refusal_is_self_contained_and_keeps_text_as_text(story):
    tags, attributes, texts = set(), set(), []

    class Page(html.parser.HTMLParser):
        handle_data = staticmethod(texts.append)

        def handle_starttag(self, tag, given):
            tags.add(tag)
            attributes.update(name for name, _ in given)

    Page().feed(pathlib.Path(story.bad.report).read_text(encoding="utf-8"))
    assert not tags & {"script", "img", "link"}
    assert not attributes & {"src", "href"}
    assert MARKUP in texts
    assert "the commonest label" in texts
    headings = ["Refused: nothing was pushed", "Labels", "Slices", "Training", "Confusion matrix"]
    headings += ["Worst errors", "Rows that flipped", "Data", "Lineage"]
    assert [text for text in texts if text in headings] == headings


def test_rollback_republishes_and_versions_lists_it(story):
    def weft(*arguments):
        return toy.command("weft", *arguments, cwd=story.folder)

    assert "serving/toy/3 is in service" in weft("rollback", "serving/toy").stdout
    first, second, third = (store.model_digest(str(story.base / name)) for name in "123")
    assert first == third != second
    lines = weft("versions", "serving/toy").stdout.splitlines()
    assert "judged against 1" in lines[2]
    assert "in service; rollback to 1" in lines[3]

    again = story.run(f"gate={json.dumps(story.rules)}")
    assert "was version 2, which was rolled back" in reasons(again, passed=False)
    weft("rollback", "serving/toy", "2")
    assert store.withdrawn(str(story.base), second) is None
