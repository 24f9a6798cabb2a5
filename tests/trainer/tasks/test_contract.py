"""What must hold for every registered task: it trains, exports, reloads and serves raw inputs."""

import io
import json
import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_model_analysis as tfma

from components.base.jobs import Jobs
from components.base.runners import beam_options
from components.base.task_source import TaskSource, load_export
from components.evaluation.evaluator.analysis import analyse
from components.evaluation.scorer.units import unit_shards
from components.inference.bulk import usable_rows
from components.inference.predictions import open_inputs, write_answers
from components.versions.store import find_export
from pipeline.local.run import run_spec
from schemas.artifacts.formats import VERSIONS
from schemas.spec.file import SpecFile
from schemas.steps.task import TaskConfig
from schemas.tasks import TASKS, register
from tests import toy
from tests.task_cases import CASES
from tests.trainer.stand_ins import read_rows, stored_encoder
from trainer.io import record_io
from trainer.io.batches import collate
from trainer.layers.noise import Noise
from trainer.tasks.base import load_task
from trainer.training import checkpoints
from trainer.training.loop import best_checkpoint

# The operations of TensorFlow Text that TensorFlow Serving 2.14 to 2.20 all link, and Weft uses.
TEXT_OPERATIONS = {"FastWordpieceTokenizeWithOffsets", "RegexSplitWithOffsets"}

# Each of these costs a run several seconds, so only some cases have them.
EXPLAINING = {"own", "rerank"}
VALIDATING = {"multi_label", "domain_adapt", "multimodal", "lstm_lm", "seq2seq", "tag", "answer"}
# These cases run their whole pipeline in CI, and the others in the slow suite.
QUICK = [
    "evidence",
    "own",
    "pretrain",
    "regress",
    "retrieve",
    "rnn_classify",
    "seq2seq",
    "tabular",
]

SESSION_LOADER = """
import json, sys
import tensorflow as tf
from tensorflow.python.framework import op_def_registry
from tensorflow.python.saved_model import loader_impl

folder, inputs = sys.argv[1], json.loads(sys.argv[2])
graph = loader_impl.parse_saved_model(folder).meta_graphs[0].graph_def
nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
foreign = {node.op for node in nodes if op_def_registry.get(node.op) is None}
import tensorflow_text

with tf.compat.v1.Session(graph=tf.Graph()) as session:
    loaded = tf.compat.v1.saved_model.load(session, ["serve"], folder)
    signature = loaded.signature_def["serving_default"]
    feed = {signature.inputs[name].name: values for name, values in inputs.items()}
    answers = session.run({name: info.name for name, info in signature.outputs.items()}, feed)
assert not {"trainer", "schemas", "components", "pipeline"} & set(sys.modules)
answers = {name: values.tolist() for name, values in answers.items()}
print(json.dumps({"answers": answers, "foreign": sorted(foreign)}, default=bytes.decode))
"""


class Trained:
    def __init__(self, name, folder):
        self.name, case = name, CASES[name]
        folder.mkdir(exist_ok=True)
        toy.write_jsonl(folder / "train.jsonl", case.rows)
        model = {"max_length": 16}
        if TaskConfig(task=case.task).task.has_encoder:
            model |= {"encoder": stored_encoder(folder), "explain": name in EXPLAINING}
        path = toy.project(
            folder,
            task=case.task,
            data={"train": "train.jsonl", "eval": 0.2, "validation": 0.1 * (name in VALIDATING)},
            model=model,
            train={"steps": 3, "precision": "bfloat16"},
            # Without a flag, so few rows would not go through Beam.
            runtime={"beam_options": ["--direct_num_workers=1"]},
        )
        file = SpecFile(str(path))
        self.outcome, spec = run_spec(file), file.validate()[0]
        folders = self.outcome.folders
        self.config = config = TaskConfig(task=spec.task, model=spec.model)
        self.task = load_task(config, folders["transform_graph"], folders.get("encoder"))
        self.network = self.task.network()
        checkpoints.restore(best_checkpoint(folders["model_run"]), self.network.named_variables())

        shards = record_io.list_shards(record_io.split_folder(folders["records"], "train"))
        [first] = record_io.read_shards(shards).batch(5).take(1)
        self.features = record_io.parse_records(first, self.task.layout)
        self.rows = read_rows(case.rows, spec.task, folder)
        self.inputs = self.raw(self.rows[:5])
        self.folder = self.outcome.push.version
        self.exported = load_export(self.folder)
        self.task.calibration = self.exported.manifest.calibration

    def raw(self, rows):
        return {role.name: [row[role.name] for row in rows] for role in self.task.inputs}


@pytest.fixture(scope="module", params=toy.slow_except(CASES, *QUICK))
def trained(request, tmp_path_factory):
    return Trained(request.param, tmp_path_factory.mktemp(request.param))


def assert_same_answers(actual, expected):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        values = np.asarray(values)
        if values.dtype.kind in "fi":
            np.testing.assert_allclose(actual[name], values, 1e-5, 1e-5)
        else:
            texts = np.ravel(np.asarray(actual[name], object))
            encoded = [text if isinstance(text, bytes) else text.encode() for text in texts]
            assert encoded == values.ravel().tolist()


def test_the_export_answers_raw_rows_as_the_network_answers_their_records(trained):
    task, rows = trained.task, trained.rows
    if task.options.source == "documents":
        pytest.skip("no raw text stands for one of its records")
    if not task.options.pools:
        pytest.skip("its records are windows, which tests/trainer/tasks/spans compares")
    expected = task.answers(task.forward(trained.network, collate(trained.features), Noise()))
    if task.options.type == "multimodal":  # a row's own product comes before its negatives
        expected = {"score": tf.gather(expected["score"], trained.features["label"].row_starts())}
    ids = [name.decode() for name in trained.features["id"].numpy()]
    asked = [row for name in ids for row in rows if row.get("id", row.get("query_id")) == name]
    if task.options.type == "seq2seq":
        texts = {role.name: [row[role.name] for row in asked] for role in task.texts}
        answers = trained.exported.answer(texts, "likelihood")
        answers["loss"] = -answers["log_probability"]
    else:
        answers = trained.exported.answer(trained.raw(asked))
    assert_same_answers({name: answers[name] for name in expected}, expected)


@pytest.mark.parametrize("count", [0, 1, 3])
def test_each_row_gets_one_answer_whatever_the_other_rows(trained, count):
    some = trained.exported.answer({role: rows[:count] for role, rows in trained.inputs.items()})
    whole = trained.exported.answer(trained.inputs)
    for name in trained.exported.manifest.listed.get("entities", {}).values():
        whole[name] = whole[name][:, : some[name].shape[1]]  # The rest is padding.
    assert_same_answers(some, {name: values[:count] for name, values in whole.items()})


def test_the_second_signature_takes_serialised_examples(trained):
    rows = zip(*trained.inputs.values(), strict=True)
    examples = [record_io.serialise(dict(zip(trained.inputs, row, strict=True))) for row in rows]
    answers = trained.exported.answer({"examples": examples}, "serving_examples")
    assert_same_answers(answers, trained.exported.answer(trained.inputs))


def test_it_loads_through_a_session_without_weft_and_needs_only_linked_operations(
    trained, tmp_path
):
    if trained.name != "own":
        pytest.skip("ServingCheck has loaded it in the same way")
    moved = tmp_path / "moved"
    subprocess.run(["cp", "-r", trained.folder, moved], check=True)
    line = [sys.executable, "-I", "-c", SESSION_LOADER, moved, json.dumps(trained.inputs)]
    result = json.loads(subprocess.check_output(line))
    assert_same_answers(result["answers"], trained.exported.answer(trained.inputs))
    assert set(result["foreign"]) == TEXT_OPERATIONS


def test_the_manifest_describes_the_export(trained):
    _, manifest = find_export(trained.folder)
    assert manifest.format_version == VERSIONS["export"]
    assert [role.name for role in manifest.inputs] == list(trained.inputs)
    assert set(manifest.outputs) == set(trained.exported.answer(trained.inputs))


def test_tfma_reads_every_declared_metric(trained):
    outcome = trained.outcome
    stored = tfma.load_eval_result(outcome.folders["evaluation"]).get_metrics_for_slice()
    assert stored.keys() == {*trained.task.options.reported, "example_count"}
    assert stored["example_count"]["doubleValue"] == outcome.evaluation.rows
    assert 0 < outcome.evaluation.rows <= outcome.examples.rows["eval"]


def test_tfmas_own_job_computes_the_stored_metrics(trained, tmp_path):
    if trained.name != "own":
        pytest.skip("the files are written in the same way for every task")
    folders = trained.outcome.folders
    shards = [(path, None) for path in unit_shards(folders["scores"])]
    source = TaskSource(
        trained.config.model_dump_json(), folders["transform_graph"], folders["encoder"]
    )
    job = Jobs(beam_options([])).pipeline()
    computed = analyse(job, source, shards, [], str(tmp_path))
    assert computed.metrics == pytest.approx(trained.outcome.evaluation.metrics, nan_ok=True)
    assert set(os.listdir(tmp_path)) <= set(os.listdir(folders["evaluation"]))


def test_predictions_pass_the_ids_through(trained, tmp_path):
    _, manifest = find_export(trained.folder)
    rows, out = CASES[trained.name].rows[:3], io.BytesIO()
    [table] = open_inputs(
        str(toy.write_jsonl(tmp_path / "new.jsonl", rows)), manifest, manifest.layout
    )
    write_answers(trained.folder, enumerate(usable_rows(table), 1), out)
    for row, line in zip(rows, out.getvalue().splitlines(), strict=True):
        ids = {name: value for name, value in row.items() if name.endswith("id")}
        assert json.loads(line).items() >= ids.items()
        assert json.loads(line).keys() >= set(manifest.answer_keys) != set()


def test_the_report_colours_the_worst_rows_of_a_model_that_explains(trained):
    page = pathlib.Path(trained.outcome.report).read_text()
    assert ('style="--strength: 1.0"' in page) == (trained.name == "own")


def test_every_task_has_a_case():
    assert {case.task["type"] for case in CASES.values()} > TASKS.keys()


def test_a_name_cannot_be_registered_twice():
    with pytest.raises(ValueError, match="already registered"):
        register(TASKS["classify"])
