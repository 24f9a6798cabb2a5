"""Runs a component's executor in this process, on artifacts that exist, without an orchestrator."""

import os
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
import tensorflow as tf
from tfx import types
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.orchestration.portable import outputs_utils

from components.base import step


def artifact_at(kind: type[types.Artifact], folder: str) -> types.Artifact:
    """Returns an artifact for a folder that a step has written or is about to write."""
    artifact = kind()
    artifact.uri = folder
    # Stock steps read an artifact without a version in the layout of TFX 0.x.
    outputs_utils.tag_output_artifacts_with_version({"": [artifact]})
    return artifact


def execute(
    node: Any, inputs: Mapping[str, types.Artifact], folder: str
) -> dict[str, types.Artifact]:
    """Runs one component of a graph.

    Args:
        node: The component, with its parameters.
        inputs: An artifact for each of its inputs, by the input's name.
        folder: Gets a sub-folder for each output.

    Returns:
        The outputs by name.
    """
    outputs = {
        name: artifact_at(channel.type, os.path.join(folder, name))
        for name, channel in node.outputs.items()
    }
    for artifact in outputs.values():
        tf.io.gfile.makedirs(artifact.uri)
    kind, scratch = node.executor_spec.executor_class, os.path.join(folder, ".temp")
    flags = node.executor_spec.beam_pipeline_args if isinstance(node, BaseBeamComponent) else []
    context = BaseBeamExecutor.Context(
        flags if issubclass(kind, step.Executor) else [], tmp_dir=scratch, unique_id="0"
    )
    if flags and not issubclass(kind, step.Executor):
        # Given Beam flags, a stock executor would also parse `sys.argv`.
        context.make_beam_pipeline_fn = lambda: beam.Pipeline(argv=step.with_tfx_flags(flags))
    listed = [{name: [item] for name, item in side.items()} for side in (inputs, outputs)]
    kind(context).Do(*listed, dict(node.exec_properties))
    return outputs
