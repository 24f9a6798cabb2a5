"""A step whose input changes while it is read leaves nothing in the cache."""

import logging
import os
import shutil
import sys
from pathlib import Path

import pytest

from components.base import step
from components.data import encoder_import, teacher, vector_import
from components.data.example_gen import component as example_gen
from components.evaluation.evaluator import component as evaluator
from components.evaluation.scorer import component as scorer
from components.release import pusher
from pipeline.graph import tuner
from pipeline.graph.build import build_graph
from pipeline.local import checksums
from pipeline.local.watched_inputs import FILES_READ, WatchedInputs
from schemas.artifacts.manifests import ExamplesManifest
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from schemas.steps.data import TeacherConfig, VectorImportConfig
from schemas.steps.release import BaselineScorerConfig
from tests import toy
from tests.partial_runs import run_until
from trainer.encoders.pretrained import Pretrained
from trainer.io import storage
from trainer.tasks.base import task_class

OWN_TASK = """
from schemas.tasks import ClassifyOptions
from trainer.tasks.base import Task
from trainer.tasks.classify import Classify
class Mine(Classify, Task[ClassifyOptions]):
    edition = 1
"""


def around(patch, owner, method, before, after=lambda: None):
    """Makes a method call `before` and `after`, as if another program wrote files just then."""
    original = getattr(owner, method)

    def disturbed(*arguments, **named):
        before()
        try:
            return original(*arguments, **named)
        finally:
            after()

    patch.setattr(owner, method, disturbed)


def restorer(path):
    """Returns a function that puts back the file's bytes and modification time."""
    content, stat = path.read_bytes(), path.stat()

    def restore():
        path.write_bytes(content)
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    return restore


@pytest.mark.parametrize("engine", ["local", "beam"])
def test_data_that_change_under_example_gen_are_never_cached(tmp_path, monkeypatch, engine):
    spec, data = toy.project(tmp_path, data={"train": "*.csv"}), tmp_path / "train.csv"
    extra, restore = tmp_path / "extra.csv", restorer(data)
    # TFX's executors would take this for a flag of their own.
    monkeypatch.setattr(sys, "argv", ["program", "-v"])
    accidents = [
        (lambda: toy.write_csv(data, toy.rows(300, seed=1)), lambda: None),
        (lambda: toy.write_csv(data, toy.rows(300, seed=1)), restore),
        (lambda: data.write_text("id,te"), restore),
        (data.unlink, lambda: None),
        (lambda: toy.write_csv(extra, toy.rows(50, seed=2)), extra.unlink),
    ]
    for change, undo in accidents:
        with monkeypatch.context() as patch:
            around(patch, example_gen.Executor, "Do", change, undo)
            with pytest.raises(InputError, match=r"\.csv changed while ExampleGen was reading it"):
                run_until(spec, "ExampleGen", engine=engine)
        restore()

    run = run_until(spec, "StatisticsGen", engine=engine)["ExampleGen"]
    assert not run.cached
    assert storage.read_manifest(run.outputs["examples"], ExamplesManifest).read == 400

    os.utime(data, (0, 0))
    assert run_until(spec, "ExampleGen", engine=engine)["ExampleGen"].cached
    [shard] = Path(run.outputs["examples"]).glob("Split-train/*")
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    again = [run_until(spec, "ExampleGen", engine=engine)["ExampleGen"] for _ in range(2)]
    assert [own.cached for own in again] == [False, True]


def test_an_encoder_that_changes_after_its_fingerprint_is_not_cached(tmp_path, monkeypatch):
    spec, vocabulary = toy.project(tmp_path), tmp_path / "vocab.txt"
    other = "\n".join([*toy.PIECES, "bat"]).encode()
    with monkeypatch.context() as patch:
        change = lambda: vocabulary.write_bytes(other)  # noqa: E731
        around(patch, encoder_import.Executor, "Do", change, restorer(vocabulary))
        with pytest.raises(InputError, match=r"model\.encoder: the encoder changed while"):
            run_until(spec, "EncoderImport")
    run = run_until(spec, "EncoderImport")["EncoderImport"]
    assert "bat" not in Pretrained.load(run.outputs["encoder"]).vocabulary.pieces


def test_an_own_task_that_is_edited_during_a_step_finishes_uncached(tmp_path, monkeypatch, caplog):
    from tfx.components.transform.executor import Executor as Transform

    spec, code = toy.project(tmp_path, task="edited_task:Mine"), tmp_path / "edited_task.py"
    code.write_text(OWN_TASK)
    with monkeypatch.context() as patch, caplog.at_level(logging.INFO, "weft.progress"):
        around(patch, Transform, "Do", lambda: code.write_text("half saved"), restorer(code))
        first = run_until(spec, "Transform")
    assert "edited_task:Mine changed during this run, so Transform is not cached" in caplog.text
    # The cache of whole runs asks the same question.
    assert not checksums.is_intact(first["Transform"].outputs["transform_graph"])
    second = run_until(spec, "Transform")
    assert {name for name, run in second.items() if not run.cached} == {"Transform"}
    assert checksums.is_intact(second["Transform"].outputs["transform_graph"])


def test_an_own_task_that_is_edited_during_start_up_runs_as_its_key_says(tmp_path):
    path, code = toy.project(tmp_path, task="edited_task:Mine"), tmp_path / "edited_task.py"
    code.write_text(OWN_TASK)
    spec, _ = SpecFile(str(path)).validate()

    def keys():
        return {node.id: node.executor_spec.extra_flags for node in build_graph(spec, None).nodes}

    before = keys()
    code.write_text(OWN_TASK.replace("edition = 1", "edition = 2"))
    changed = {name for name, key in keys().items() if key != before[name]}
    assert task_class(spec.task).edition == 2
    assert {"Transform", "RecordGen", "Trainer", "Exporter", "Scorer"} <= changed
    assert not {"ExampleGen", "EncoderImport", "StatisticsGen"} & changed


def rewrite(path):
    restore = restorer(path)
    path.write_text("other")
    restore()


def swap(path):
    aside = path.rename(path.with_name("aside"))
    path.write_text("other")
    aside.replace(path)


def relink(path):
    link = path.parents[2]
    target = link.readlink()
    link.unlink()
    link.symlink_to(target)


@pytest.mark.parametrize("accident", [rewrite, swap, relink])
@pytest.mark.parametrize("name", ["VectorImport", "Teacher", "BaselineScorer"])
def test_a_model_file_that_is_changed_and_restored_is_noticed(tmp_path, name, accident):
    (tmp_path / "real/1/variables").mkdir(parents=True)
    base = tmp_path / "models"
    base.symlink_to(tmp_path / "real")
    (base / "1/saved_model.pb").write_text("graph")
    file = base / "1/variables/values"
    file.write_text("first")
    executor, config = {
        "VectorImport": (vector_import.Executor, VectorImportConfig(file=str(file))),
        "Teacher": (teacher.Executor, TeacherConfig(task="classify", teacher=str(base))),
        "BaselineScorer": (
            scorer.BaselineExecutor,
            BaselineScorerConfig(task="classify", depth=None, push_to=str(base)),
        ),
    }[name]
    watched = WatchedInputs(name)
    watched.start(executor, [], {"config": config.model_dump_json()})
    shutil.copy(file, tmp_path / "copy")
    watched.finish({})

    # File times advance in ticks of a few milliseconds.
    while (tmp_path / "copy").stat().st_ctime_ns <= file.stat().st_ctime_ns:
        (tmp_path / "copy").touch()
    accident(file)
    assert file.read_text() == "first"
    with pytest.raises(InputError, match=f"changed while {name} was reading it"):
        watched.finish({})


def test_every_step_with_a_fingerprint_has_its_files_watched():
    # The first checks its files itself, and the others' fingerprints only switch caching off.
    exempt = {encoder_import.Driver, evaluator.Driver, pusher.Driver}
    steps = [own for own in step.Step.__subclasses__() if issubclass(own.DRIVER_CLASS, step.Driver)]
    assert tuner.Tuner in steps
    configs = {
        own.EXECUTOR_SPEC.executor_class.run.__annotations__["config"]
        for own in steps
        if own.DRIVER_CLASS not in exempt
    }
    assert configs == FILES_READ.keys()
