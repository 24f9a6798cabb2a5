"""Builds the TFX pipeline of a spec. Nothing here reads data."""

from tfx import components as stock
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent

from components.base.runners import beam_options, check_options
from components.evaluation.evaluator.component import Evaluator
from pipeline.graph.code_keys import add_code_keys
from pipeline.graph.data_steps import add_data_steps
from pipeline.graph.release_steps import add_release_steps
from pipeline.graph.training_steps import add_training_steps
from pipeline.graph.wiring import Graph
from schemas.sections.workers import Workers
from schemas.spec.root import Spec

_RUN_TFX_JOBS = (stock.StatisticsGen, stock.Transform, Evaluator)


def build_graph(spec: Spec, root: str | None, workers: Workers | None = None) -> Graph:
    """Builds and connects the steps of a spec.

    Args:
        spec: The validated spec.
        root: A folder that outlives the run, for checkpoints. Without one, training cannot resume.
        workers: This machine's place among several. On all but the chief, the Trainer is last.

    Returns:
        The steps in topological order, and their outputs by name.

    Raises:
        InputError: If Beam does not accept `runtime.beam_options`.
    """
    workers, options = workers or Workers(), spec.runtime.beam_options
    check_options(options, ("runtime", "beam_options"))
    graph = Graph()
    add_data_steps(graph, spec)
    if spec.tune:
        # Only a run that tunes pays for importing Optuna.
        from pipeline.graph.tuner import add_tuner

        add_tuner(graph, spec, root)
    add_training_steps(graph, spec, root, workers)
    if not workers.rank:
        add_release_steps(graph, spec)
    add_code_keys(graph.nodes, spec.task)
    for node in graph.nodes:
        if isinstance(node, BaseBeamComponent):
            node.with_beam_pipeline_args(beam_options(options, isinstance(node, _RUN_TFX_JOBS)))
    return graph
