"""Builds the TFX pipeline of a spec. Nothing here reads data."""

from tfx import components as stock
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent

from components.base.runners import beam_options, check_options
from components.evaluation.evaluator.component import Evaluator
from pipeline.graph.data_steps import add_data_steps
from pipeline.graph.release_steps import add_release_steps
from pipeline.graph.training_steps import add_training_steps
from pipeline.graph.wiring import Graph
from schemas.sections.workers import Workers
from schemas.spec.root import Spec

_RUN_TFX_JOBS = (stock.StatisticsGen, stock.Transform, Evaluator)


def build_graph(spec: Spec, root: str | None, workers: Workers | None = None) -> Graph:
    """`root` outlives a run. For a worker that is not the chief, the steps end with the Trainer."""
    workers, options = workers or Workers(), spec.runtime.beam_options
    check_options(options, ("runtime", "beam_options"))
    graph = Graph()
    add_data_steps(graph, spec)
    add_training_steps(graph, spec, root, workers)
    if not workers.rank:
        add_release_steps(graph, spec)
    for node in graph.nodes:
        if isinstance(node, BaseBeamComponent):
            node.with_beam_pipeline_args(beam_options(options, isinstance(node, _RUN_TFX_JOBS)))
    return graph
