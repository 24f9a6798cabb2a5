"""Which steps run again after each kind of change. All cases start from one real run."""

import contextlib
import os
import sys
import threading
from pathlib import Path

import pytest
from tfx.orchestration.portable import python_executor_operator

from pipeline.graph.build import build_graph
from pipeline.graph.code_keys import entry_modules
from pipeline.local.run import run_spec
from pipeline.scaffold import preflight
from schemas.spec.file import SpecFile
from tests import toy
from tests.partial_runs import run_until
from trainer.io import digests, source_files

DATA = {"ExampleGen", "Profiler", "StatisticsGen", "SchemaGen", "ExampleValidator", "Transform"}
ALWAYS = {"Pusher", "Report"}
RELEASE = ALWAYS | {"Scorer", "BaselineScorer", "Evaluator", "ServingCheck"}


@contextlib.contextmanager
def traced():
    """Yields a dict that gets, for each step that runs, the files of the functions it calls."""
    executed, original = {}, python_executor_operator.run_with_executor

    def run_traced(info, executor):
        files = executed[info.pipeline_node.node_info.id] = set()

        def note(frame, event, argument):
            files.add(frame.f_code.co_filename)

        threading.settrace(note)
        sys.settrace(note)
        try:
            return original(info, executor)
        finally:
            sys.settrace(None)
            threading.settrace(None)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(python_executor_operator, "run_with_executor", run_traced)
        yield executed


def missing_from_keys(path, executed):
    """Returns the files of Weft that a step executed and that its cache key does not cover."""
    spec = preflight.check(SpecFile(str(path))).spec
    ours = {file for name in source_files.PACKAGES for file in source_files.of_package(name)}
    # This import hook is asked about every import, also one inside a library.
    ours.remove(source_files.ROOT / "schemas/old_imports.py")
    missing = {}
    for node in build_graph(spec, None).nodes:
        ran = ours.intersection(map(Path, executed[node.id]))
        missing[node.id] = ran - source_files.of_modules(entry_modules(node), spec.task)
    return {step: files for step, files in missing.items() if files}


def run(spec, *overrides):
    return run_spec(SpecFile(str(spec), overrides))


def rerun(steps):
    return {name for name, run in steps.items() if not run.cached}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    task = {"type": "classify", "multi_label": True}
    spec = toy.project(tmp_path_factory.mktemp("caching"), task=task, train={"steps": 2})
    with traced() as executed:
        return spec, run(spec), executed


@pytest.fixture
def spec(first):
    """The spec of the first run. Whatever a test does to its files is undone."""
    files = {path: path.read_bytes() for path in first[0].parent.iterdir() if path.is_file()}
    yield first[0]
    for path, content in files.items():
        path.write_bytes(content)


@pytest.fixture
def edit_code(monkeypatch):
    """Makes Weft's source files that match a pattern read as if they had been edited."""

    def edit(pattern):
        edited, real = set(source_files.ROOT.glob(pattern)), digests._digest_source
        assert edited
        monkeypatch.setattr(digests, "_digest_source", lambda p: real(p) + "!" * (p in edited))

    return edit


def test_the_first_run_runs_every_step_and_each_key_covers_the_code_that_ran(first):
    spec, outcome, executed = first
    steps = DATA | RELEASE | {"EncoderImport", "RecordGen", "Trainer", "Exporter"}
    assert rerun(outcome.steps) == steps
    assert str(source_files.ROOT / "trainer/tasks/multi_label.py") in executed["Trainer"]
    assert missing_from_keys(spec, executed) == {}


def test_an_unchanged_run_starts_no_step_whatever_the_files_times(first, spec):
    os.utime(spec.with_name("train.csv"), (0, 0))
    assert rerun(run(spec).steps) == set()
    (spec.parent / ".weft/toy/last-run.json").unlink()
    same = run(spec)
    assert rerun(same.steps) == ALWAYS
    assert (same.push.version, same.push.is_new) == (first[1].push.version, False)


def test_an_edit_of_the_server_reruns_only_the_serving_check(spec, edit_code):
    edit_code("components/serving/*.py")
    assert rerun(run(spec).steps) == ALWAYS | {"ServingCheck"}


def test_new_slices_rerun_only_the_evaluator(spec):
    assert rerun(run(spec, "evaluate.slices=[id]").steps) == ALWAYS | {"Evaluator"}


# A step that runs again has new outputs, so all that read them follow. The other cases therefore
# stop at the first step that a change must reach.
@pytest.mark.parametrize(
    ("setting", "last", "expected"),
    [
        ("task.threshold=0.3", "Exporter", {"Exporter"}),
        ("model.explain=true", "Exporter", {"Exporter"}),
        ("train.learning_rate=0.01", "Exporter", {"Trainer", "Exporter"}),
        ("model.max_length=12", "RecordGen", {"RecordGen"}),
    ],
)
def test_a_setting_reruns_from_the_step_that_uses_it(spec, setting, last, expected):
    assert rerun(run_until(spec, last, setting)) == expected


@pytest.mark.parametrize(
    ("pattern", "last"),
    [
        ("trainer/export/*.py", "Exporter"),
        ("trainer/training/optimization/*.py", "Trainer"),
        ("components/readers/delimited.py", "ExampleGen"),
    ],
)
def test_an_edit_of_the_code_reruns_from_the_step_that_runs_it(spec, edit_code, pattern, last):
    edit_code(pattern)
    # EncoderImport shares a module with ExampleGen, and may come before it.
    assert rerun(run_until(spec, last)) - {"EncoderImport"} == {last}


def test_one_byte_of_the_data_counts_though_size_and_time_are_the_same(spec):
    data = spec.with_name("train.csv")
    before = data.stat()
    data.write_bytes(data.read_bytes().replace(b"cat", b"bat", 1))
    os.utime(data, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rerun(run_until(spec, "RecordGen")) == DATA | {"RecordGen"}


def test_a_new_vocabulary_keeps_the_data_steps(spec):
    spec.with_name("vocab.txt").write_text("\n".join([*toy.PIECES, "bat"]), encoding="utf-8")
    assert rerun(run_until(spec, "RecordGen")) == {"EncoderImport", "RecordGen"}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["rerank", "retrieve"])
def test_each_key_of_a_search_run_covers_the_code_that_ran(tmp_path, task):
    spec = toy.project(tmp_path, task=task, data={"train": "rows.jsonl"}, train={"steps": 2})
    toy.write_jsonl(tmp_path / "rows.jsonl", toy.search_rows(150))
    with traced() as executed:
        run(spec)
    assert missing_from_keys(spec, executed) == {}
