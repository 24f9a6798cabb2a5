"""Runs a component's executor in this process, on artifacts that exist, without an orchestrator."""

import contextlib
import os
import tempfile
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
from tfx import types
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.orchestration.portable import outputs_utils

from components.base import step
from components.base.local_artifacts import on_this_machine
from components.base.runners import beam_options
from trainer.io import folders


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
        folders.make(artifact.uri)
    kind, scratch = node.executor_spec.executor_class, os.path.join(folder, ".temp")
    flags = node.executor_spec.beam_pipeline_args if isinstance(node, BaseBeamComponent) else []
    is_stock = not issubclass(kind, step.Executor)
    with contextlib.ExitStack() as stack:
        if is_stock and stack.enter_context(on_this_machine(inputs.values(), outputs.values())):
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="weft-"))
            flags = flags and beam_options([])
        context = BaseBeamExecutor.Context(
            [] if is_stock else flags, tmp_dir=scratch, unique_id="0"
        )
        if flags and is_stock:
            # Given Beam flags, a stock executor would also parse `sys.argv`.
            context.make_beam_pipeline_fn = lambda: beam.Pipeline(argv=step.with_tfx_flags(flags))
        listed = [{name: [item] for name, item in side.items()} for side in (inputs, outputs)]
        kind(context).Do(*listed, dict(node.exec_properties))
    return outputs
