"""A setting that only the export needs changes no step before the Exporter."""

import pytest

from pipeline.graph.build import build_graph
from pipeline.scaffold import preflight
from schemas.errors import InputError
from schemas.sections.workers import Workers
from schemas.spec.file import SpecFile
from schemas.tasks import TASKS, ClassifyOptions, TaskOptions
from tests import toy

CHANGES = {
    "classify": {"threshold": "auto", "abstain": 0.9},
    "seq2seq": {"beam": 2, "length_penalty": 0.5},
    "pretrain": {"top_k": 2, "max_masks": 1},
    "lstm_lm": {"top_k": 2},
    "answer": {"threshold": 1.5},
}
INDEX_CHANGES = {
    "top_k=3": "Exporter",
    "dense_weight=0.2": "Indexer",
    "stemming=none": "PassageGen",
    "reranker=a/b": "Exporter",
    "rerank_depth=5": "Exporter",
    "max_shrink=1": "Exporter",
}
OWN_TASKS = """
from schemas.tasks import ClassifyOptions
from trainer.tasks.classify import Classifier

class Inheriting(ClassifyOptions):
    pass

class Declaring(ClassifyOptions):
    export_only = ("threshold",)

class Borrows(Classifier[ClassifyOptions]): pass
class Inherits(Classifier[Inheriting]): pass
class Declares(Classifier[Declaring]): pass
"""


def graph_of(folder, task, *overrides, workers=None):
    path = toy.project(folder, task=task, model={})
    spec, problems = SpecFile(str(path), overrides).validate()
    assert not problems
    return build_graph(spec, str(folder), workers)


def first_changed_step(folder, task, *changes):
    before, after = (graph_of(folder, task, *own).nodes for own in (changes[:-1], changes))
    pairs = zip(before, after, strict=False)
    return next(old.id for old, new in pairs if old.exec_properties != new.exec_properties)


@pytest.mark.parametrize(
    "name", [name for name, own in TASKS.items() if own.export_only and name != "retrieve"]
)
def test_an_export_only_option_first_changes_the_exporter(tmp_path, name):
    for key in TASKS[name].export_only:
        is_multi_label = (name, key) == ("classify", "threshold")
        task = {"type": name, **({"multi_label": True} if is_multi_label else {})}
        assert first_changed_step(tmp_path, task, f"task.{key}={CHANGES[name][key]}") == "Exporter"


def test_no_option_of_an_index_trains_again(tmp_path):
    assert first_changed_step(tmp_path, "retrieve", "task.index=true") == "Exporter"
    for change, step in INDEX_CHANGES.items():
        task = {"type": "retrieve", "index": True}
        assert first_changed_step(tmp_path, task, f"task.{change}") == step


@pytest.mark.parametrize(
    ("change", "step"),
    [
        ("model.explain=false", "Exporter"),
        ("task.threshold=0.2", "Exporter"),
        ("model.dropout=0.3", "Trainer"),
        ("task.class_weights=balanced", "Transform"),
    ],
)
def test_the_first_step_that_a_change_reaches_with_a_teacher(tmp_path, change, step):
    task = {"type": "classify", "multi_label": True}
    assert first_changed_step(tmp_path, task, "train.teacher=./teacher", change) == step


@pytest.mark.parametrize("tune", [[], ["tune={trials: 2, space: {train.epochs: [1, 2]}}"]])
def test_onnx_first_changes_the_exporter_and_its_limit_the_evaluator(tmp_path, tune):
    assert first_changed_step(tmp_path, "classify", *tune, "export.onnx=int8") == "Exporter"
    changes = *tune, "export.onnx=INT8", "export.max_drop=0.1"
    assert first_changed_step(tmp_path, "classify", *changes) == "Evaluator"


def test_a_task_without_an_onnx_form_is_refused_before_training(tmp_path):
    path = toy.project(tmp_path, task="rnn_classify", model={}, export={"onnx": "int8"})
    with pytest.raises(InputError, match=r"toy.yaml:\d+: export.onnx: is for the tasks classify"):
        preflight.check(SpecFile(str(path)))


def test_an_own_task_trains_with_every_option_that_it_does_not_declare_itself(tmp_path):
    (tmp_path / "thresholds.py").write_text(OWN_TASKS)
    for name, step in {
        "Borrows": "Transform",
        "Inherits": "Transform",
        "Declares": "Exporter",
    }.items():
        task = {"type": f"thresholds:{name}", "multi_label": True}
        assert first_changed_step(tmp_path, task, "task.threshold=0.2") == step


@pytest.mark.parametrize("names", [("absent",), ("needed",), "threshold"])
def test_export_only_names_options_with_defaults(names):
    with pytest.raises(TypeError, match="options that have defaults"):

        class Options(ClassifyOptions):
            needed: int
            export_only = names

    assert TaskOptions.export_only == ()


def test_later_steps_read_the_exporters_model_and_other_workers_end_at_the_trainer(tmp_path):
    graph = graph_of(tmp_path, "classify")
    producers = {name: channel.producer_component_id for name, channel in graph.channels.items()}
    assert (producers["model"], producers["model_run"]) == ("Exporter", "Trainer")
    second = Workers(cluster={"worker": ["a:1", "b:1"]}, task={"index": 1})
    assert graph_of(tmp_path, "classify", workers=second).nodes[-1].id == "Trainer"
