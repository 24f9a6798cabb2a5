import collections
import json

import pytest
import tensorflow as tf
from tfx.types import standard_artifacts

from components.data.example_gen import component, shards
from components.data.example_gen.splits import choose_split
from schemas.artifacts.manifests import ExamplesManifest
from schemas.errors import InputError
from schemas.sections.data import Data
from schemas.steps.data import ExampleGenConfig
from schemas.tasks import ClassifyOptions
from tests import toy
from trainer.io import record_io, storage

LOCAL = ["--runner=FnApiRunner", "--sdk_container_image=unused"]
WORKERS = ["--direct_num_workers=2", "--direct_running_mode=multi_processing"]


def generate(folder, name="out", options=(), least=0, **data):
    examples = standard_artifacts.Examples()
    examples.uri = str(folder / name)
    config = ExampleGenConfig(
        roles=ClassifyOptions.roles,
        data=Data(train=str(folder / "train.csv"), **data),
        least_to_validate=least,
    )
    context = component.Executor.Context(beam_pipeline_args=[*LOCAL, *options])
    component.Executor(context).run(config, examples)
    return storage.read_manifest(examples.uri, ExamplesManifest)


def stored(folder, split):
    paths = record_io.list_shards(record_io.split_folder(str(folder), split))
    for record in record_io.read_shards(paths).as_numpy_iterator():
        features = tf.train.Example.FromString(record).features.feature
        yield {name: getattr(f, f.WhichOneof("kind")).value[0] for name, f in features.items()}


@pytest.mark.slow
def test_a_file_split_among_workers_gives_the_same_rows_in_order(tmp_path, monkeypatch):
    rows = [{**row, "text": f'{row["id"]},\n"{row["text"]}"'} for row in toy.rows(200)]
    toy.write_csv(tmp_path / "train.csv", rows)
    whole = generate(tmp_path, "whole")
    monkeypatch.setattr(shards, "SPAN_ROWS", 30)
    assert generate(tmp_path, "cut") == whole
    assert len(list((tmp_path / "cut/Split-train").iterdir())) == 7
    assert generate(tmp_path, "workers", WORKERS) == whole

    found = []
    for split in whole.rows:
        examples = list(stored(tmp_path / "whole", split))
        assert list(stored(tmp_path / "cut", split)) == examples
        assert list(stored(tmp_path / "workers", split)) == examples
        assert examples == sorted(examples, key=lambda example: example["source_line"])
        found += [(e["source_line"], e["id"].decode(), e["text"].decode()) for e in examples]
    assert sorted(found) == [(2 + 2 * n, row["id"], row["text"]) for n, row in enumerate(rows)]


def test_few_rows_are_all_trained_on_apart_from_the_same_eval_rows(tmp_path):
    toy.write_csv(tmp_path / "train.csv", toy.rows(100))
    usual, few = generate(tmp_path, "usual").rows, generate(tmp_path, "few", least=100)
    assert few.rows == {"train": usual["train"] + usual["validation"], "eval": usual["eval"]}
    assert not few.warnings
    assert len(list(stored(tmp_path / "few", "train"))) == few.rows["train"]
    assert list(stored(tmp_path / "few", "eval")) == list(stored(tmp_path / "usual", "eval"))


def test_splits_have_their_shares_and_eval_does_not_move_with_validation():
    texts = [[f"text {number}"] for number in range(5000)]
    splits = [choose_split(text, {"eval": 0.1, "validation": 0.2}) for text in texts]
    expected = {"train": 3500, "validation": 1000, "eval": 500}
    assert collections.Counter(splits) == pytest.approx(expected, rel=0.1)
    alone = [choose_split(text, {"eval": 0.1}) for text in texts]
    assert [split == "eval" for split in alone] == [split == "eval" for split in splits]


def test_rejected_rows_stop_the_run_unless_allowed_and_are_then_written(tmp_path):
    rows = list(toy.rows(100))
    rows[41]["label"] = ""
    toy.write_csv(tmp_path / "train.csv", rows)
    with pytest.raises(InputError, match=r'train\.csv:43: "label" is empty(.|\n)*1 of 100 rows'):
        generate(tmp_path, "refused")

    manifest = generate(tmp_path, max_rejected=0.01)
    assert (manifest.read, manifest.rejected, sum(manifest.rows.values())) == (100, 1, 99)
    [file] = (tmp_path / "out/rejected").iterdir()
    rejection = json.loads(file.read_text())
    assert (rejection["line"], rejection["cells"]) == (43, rows[41])


def test_labels_that_differ_in_case_are_named_or_merged(tmp_path):
    rows = list(toy.rows(100))
    rows[98]["label"] = "Food"
    toy.write_csv(tmp_path / "train.csv", rows)
    with pytest.raises(InputError, match=r'train\.csv:100: the label "Food" differs only in'):
        generate(tmp_path, "refused")
    generate(tmp_path, label_case="lower")
    assert {row["label"].decode() for row in stored(tmp_path / "out", "train")} == set(toy.TOPICS)


def test_unseen_labels_warn_when_few_and_stop_the_run_when_most(tmp_path):
    toy.write_csv(tmp_path / "train.csv", toy.rows(100))
    (test := tmp_path / "test.csv").write_text("text,label\na,food\nb,food\nc,plant\n")
    [warning] = generate(tmp_path, eval=str(test)).warnings
    assert "1 of 3 eval rows have a label that no training row has: plant" in warning
    test.write_text("text,label\na,0\nb,1\nc,food\n")
    with pytest.raises(InputError, match=r"test\.csv:2: 2 of 3 eval rows"):
        generate(tmp_path, "refused", eval=str(test))


def test_a_header_alone_is_explained(tmp_path):
    (tmp_path / "train.csv").write_text("text,label\n")
    with pytest.raises(InputError, match="of 0 usable rows, none is left for train"):
        generate(tmp_path)


def test_a_workers_error_arrives_unwrapped(tmp_path):
    (tmp_path / "train.csv").write_text("text,label\n" + "a,b\n" * 500 + '"open,b\nc,d\n')
    with pytest.raises(InputError) as caught:
        generate(tmp_path)
    assert [problem.line for problem in caught.value.problems] == [502]


def test_all_rows_are_checked_for_values_that_are_no_label_and_for_empty_texts(tmp_path):
    rows = list(toy.rows(100))
    rows[98]["label"], rows[3]["text"] = "N/A", " "
    toy.write_csv(tmp_path / "train.csv", rows)
    with pytest.raises(InputError, match=r'train\.csv:100: "N/A" may mean "no label"'):
        generate(tmp_path, "refused")
    manifest = generate(tmp_path, no_label=["N/A"])
    assert (manifest.read, manifest.rejected, sum(manifest.rows.values())) == (100, 0, 99)
    assert [warning.rpartition(":")[2] for warning in manifest.warnings] == ["5", "100"]
