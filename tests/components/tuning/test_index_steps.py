"""The steps that make an index get the winner's settings, as the Exporter does."""

import json

import pytest

from components.base import step
from pipeline.graph import tuner
from pipeline.graph.build import build_graph
from schemas.artifacts.tuning import Tuning
from schemas.spec.file import SpecFile
from schemas.spec.tuning import with_settings
from schemas.steps.tuning import TunerConfig

SPACE = {
    "model.pooling": ["mean", "cls"],
    "model.max_length": [64, 128],
    "task.document_prefix": ["a: ", "b: "],
    "train.epochs": [0, 1],
}
WINNER = {key: values[1] for key, values in SPACE.items()}


def configs(spec):
    nodes = (node for node in build_graph(spec, None).nodes if "config" in node.exec_properties)
    return {
        node.id: (step.executor_name(node.executor_spec.executor_class), node.exec_properties)
        for node in nodes
    }


@pytest.mark.parametrize("judged", ["train", "validation"])
def test_the_index_is_made_as_if_the_spec_had_the_winners_settings(judged):
    values = {
        "name": "a",
        "task": {"type": "retrieve", "index": True, "dense_weight": 0.3},
        "data": {"corpus": "docs", "queries": "queries.csv", judged: "judged.csv"},
        "tune": {"space": SPACE},
    }
    spec, problems = SpecFile.from_values(values).validate()
    assert not problems
    first, wanted = configs(spec), configs(with_settings(spec, WINNER))
    searched = TunerConfig.model_validate_json(first["Tuner"][1]["config"]).spec
    changes = tuner._changes(searched, with_settings(searched, WINNER))
    tuning = Tuning(metric="", rows=1, axes={}, trials=[], best=1, changes=changes)
    for name in ("ExampleGen", "PassageGen", "Indexer", "Exporter", "ReferenceScorer"):
        executor, given = first[name]
        applied = tuning.applied(executor, json.loads(given["config"]))
        assert applied == json.loads(wanted[name][1]["config"]), name
