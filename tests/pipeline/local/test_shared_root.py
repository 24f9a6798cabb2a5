"""Two work folders with one `runtime.pipeline_root`, as when a pod starts again on a new disk."""

import shutil

from pipeline.local import checksums
from tests import toy
from tests.partial_runs import run_until


def test_a_new_work_folder_leaves_the_outputs_of_another_alone(tmp_path):
    root = {"pipeline_root": str(tmp_path / "steps")}
    first = toy.project(tmp_path / "first", runtime=root)
    second = shutil.copytree(first.parent, tmp_path / "second") / first.name
    toy.write_csv(second.with_name("train.csv"), toy.rows(300, seed=1))

    def examples(spec):
        step = run_until(spec, "ExampleGen")["ExampleGen"]
        return step.outputs["examples"], step.cached

    (ours, _), (theirs, _) = examples(first), examples(second)
    assert checksums.is_intact(theirs)
    assert examples(first) == (ours, True)
    folders = (tmp_path / "steps/ExampleGen/examples").glob("*/")
    assert sorted(str(own) for own in folders if own.is_dir()) == sorted([ours, theirs])
