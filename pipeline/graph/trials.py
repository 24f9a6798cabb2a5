"""Runs the steps of a trial inside the Tuner: those that its settings change, and the Trainer."""

import gc
import json
import os
from collections.abc import Mapping
from typing import Any

from tfx import components as stock
from tfx import types
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent

from components.base import direct
from components.base.runners import beam_options
from components.tuning.search import IncomparableError
from pipeline.graph.data_steps import add_data_steps
from pipeline.graph.training_steps import add_training_steps
from pipeline.graph.wiring import Graph
from schemas.artifacts.manifests import TrainingManifest
from schemas.errors import Problem, listing
from schemas.sections.workers import Workers
from schemas.spec.root import Spec
from schemas.steps.training import TrainerConfig
from trainer.io import storage
from trainer.io.folders import remove
from trainer.tasks.base import load_task
from trainer.tasks.protocols import HasYardstick, implements


def training_graph(spec: Spec, root: str | None = None) -> Graph:
    """Returns the steps of a spec up to the Exporter, without a Tuner."""
    graph = Graph()
    add_data_steps(graph, spec)
    add_training_steps(graph, spec, root, Workers())
    return graph


class Trials:
    """Makes each output of a data step once, however many trials read it.

    Args:
        spec: The first trial's spec.
        given: The outputs that the pipeline has made with that spec, by name.
        scratch: A folder for the steps' outputs.
        root: A folder for the running trial's checkpoints, which outlives the run.
    """

    def __init__(
        self, spec: Spec, given: Mapping[str, types.Artifact], scratch: str, root: str | None
    ) -> None:
        self._scratch, self._root = scratch, root
        self._options = spec.runtime.beam_options
        self._yardstick: dict[str, str] | None = None
        graph = training_graph(spec)
        self._made = {_recipe(graph, graph.channels[name]): own for name, own in given.items()}

    def output(self, spec: Spec, name: str) -> types.Artifact:
        """Returns the output of a data step under a trial's spec."""
        graph = training_graph(spec)
        return self._artifact(graph, graph.channels[name])

    def train(self, spec: Spec) -> TrainingManifest:
        """Trains with a trial's spec, and keeps nothing but the figures."""
        graph = training_graph(spec, self._root)
        trainer = _producer(graph, graph.channels["model_run"])
        inputs = {name: self._artifact(graph, own) for name, own in trainer.inputs.items()}
        self._check_yardstick(trainer, inputs)
        folder = os.path.join(self._scratch, "training")
        try:
            made = direct.execute(trainer, inputs, folder)
            return storage.read_manifest(made["model_run"].uri, TrainingManifest)
        finally:
            remove(folder)
            gc.collect()  # A network and its graphs refer to each other.

    def _artifact(self, graph: Graph, channel: Any) -> types.Artifact:
        recipe = _recipe(graph, channel)
        if recipe not in self._made:
            node = _producer(graph, channel)
            if isinstance(node, BaseBeamComponent):
                is_tfx_job = isinstance(node, stock.Transform)
                node.with_beam_pipeline_args(beam_options(self._options, is_tfx_job))
            inputs = {name: self._artifact(graph, own) for name, own in node.inputs.items()}
            remove(folder := os.path.join(self._scratch, str(len(self._made))))
            for name, artifact in direct.execute(node, inputs, folder).items():
                self._made[_recipe(graph, node.outputs[name])] = artifact
        return self._made[recipe]

    def _check_yardstick(self, trainer: Any, inputs: Mapping[str, types.Artifact]) -> None:
        config = TrainerConfig.model_validate_json(trainer.exec_properties["custom_config"])
        encoder = inputs["base_model"].uri if "base_model" in inputs else None
        task = load_task(config, inputs["transform_graph"].uri, encoder)
        ours = task.yardstick if implements(task, HasYardstick) else {}
        first = self._yardstick = ours if self._yardstick is None else self._yardstick
        if differing := sorted({name for name, _ in ours.items() ^ first.items()}):
            message = (
                f"the trials differ in their {listing(differing)}, so their metrics cannot be "
                "compared. Remove the key that changes that."
            )
            raise IncomparableError(Problem(message, key=("tune", "space")))


def _producer(graph: Graph, channel: Any) -> Any:
    return next(node for node in graph.nodes if node.id == channel.producer_component_id)


def _recipe(graph: Graph, channel: Any) -> tuple[Any, ...]:
    """Returns what an output is made from: its step's parameters, and the same of its inputs."""
    node = _producer(graph, channel)
    parameters = json.dumps(node.exec_properties, sort_keys=True, default=str)
    inputs = tuple((name, _recipe(graph, own)) for name, own in sorted(node.inputs.items()))
    return node.id, channel.output_key, parameters, inputs
