"""Builds the TFX pipeline that runs in a work folder on this machine."""

from collections.abc import Collection

from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline

from pipeline.graph.build import build_graph
from pipeline.local.workdir import Workdir
from schemas.sections.gate import gates_latency
from schemas.sections.workers import Workers
from schemas.spec.root import Spec


def build_pipeline(
    spec: Spec, workdir: Workdir, only: Collection[str] = ()
) -> tuple[Pipeline, dict[str, tuple[str, str]]]:
    """Returns the pipeline and, for each named output, the step that makes it and its key there.

    With `only`, the pipeline has just the steps that lead to the outputs of those names.
    """
    root = workdir.steps(spec.runtime.pipeline_root)
    graph = build_graph(spec, root, Workers.of_environment())
    if only:
        graph.keep_steps_for(only)
    steps = {node.id: node for node in graph.nodes}
    if "ServingCheck" in steps and not gates_latency(spec.gate):
        # Its work starts right after the export, and runs beside the scoring.
        steps["ServingCheck"].add_upstream_node(steps["Evaluator"])
    pipeline = Pipeline(
        pipeline_name=spec.name,
        pipeline_root=root,
        components=graph.nodes,
        enable_cache=True,
        metadata_connection_config=metadata.sqlite_metadata_connection_config(workdir.metadata),
    )
    channels = graph.channels.items()
    return pipeline, {name: (out.producer_component_id, out.output_key) for name, out in channels}
