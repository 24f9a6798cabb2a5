"""Runs one step in its pod, from the inputs that Kubeflow's launcher names.

The launcher downloads each input to a local path, and uploads what the step leaves at an output's.
With a shared root, steps use that directly, and Kubeflow's artifacts only point there.
"""

import datetime
import json
import math
import os
import pkgutil
import re
import uuid
from typing import Any

from google.protobuf import json_format
from ml_metadata.proto import metadata_store_pb2
from tfx import types
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.orchestration.portable import outputs_utils

from components.evaluation.report.run_record import RunRecord
from pipeline.cluster.step_definition import StepDefinition
from pipeline.scaffold.push_checks import unwritable
from schemas.artifacts.results import REPORT_FILE
from schemas.errors import InputError
from trainer.io import folders, storage

_MOUNTS = {"gs": "/gcs", "minio": "/minio", "s3": "/s3"}
_RECORD = "tfx_artifact"
"""The key in a Kubeflow artifact's metadata that holds the serialised TFX artifact."""


def run_step(order: StepDefinition, given: dict[str, Any], scratch: str) -> RunRecord | None:
    """Runs a step on Kubeflow's `ExecutorInput`. Only the last step returns the run's record."""
    if order.push and (problems := list(unwritable(order.push.to, order.push.enabled))):
        raise InputError(*problems)
    component = pkgutil.resolve_name(order.component)
    theirs = {side: _artifacts(given.get(side, {})) for side in ("inputs", "outputs")}
    inputs = {
        name: _received(component.SPEC_CLASS.INPUTS[name].type, artifact, order)
        for name, artifact in theirs["inputs"].items()
    }
    stamp = f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:8]}"
    outputs = {}
    for name in component.SPEC_CLASS.OUTPUTS.keys() & theirs["outputs"].keys():
        artifact = outputs[name] = component.SPEC_CLASS.OUTPUTS[name].type()
        shared = order.root and os.path.join(order.root, order.step, name, stamp)
        artifact.uri = shared or local_path(theirs["outputs"][name]["uri"])
        folders.make(artifact.uri)

    temporary = os.path.join(order.root, order.step, ".temp") if order.root else scratch
    context = BaseBeamExecutor.Context(order.beam_options, tmp_dir=temporary, unique_id=stamp)
    listed = [{name: [item] for name, item in side.items()} for side in (inputs, outputs)]
    component.EXECUTOR_SPEC.executor_class(context).Do(*listed, order.properties)
    # Stock steps read an artifact without a version in the layout of TFX 0.x.
    outputs_utils.tag_output_artifacts_with_version(listed[1])

    metadata = {name: _sent(item, theirs["outputs"][name], order) for name, item in outputs.items()}
    record = None
    if "page" in theirs["outputs"]:
        record = RunRecord({name: item.uri for name, item in (inputs | outputs).items()})
        metadata["metrics"] = _metrics(record)
        page = os.path.join(record.folders["report"], REPORT_FILE)
        storage.copy_file(page, local_path(theirs["outputs"]["page"]["uri"]))
    artifacts = {name: {"artifacts": [{"metadata": item}]} for name, item in metadata.items()}
    storage.write_text(given["outputs"]["outputFile"], json.dumps({"artifacts": artifacts}))
    return record


def local_path(uri: str) -> str:
    return re.sub(r"^(gs|minio|s3)://", lambda match: f"{_MOUNTS[match[1]]}/", uri)


def _artifacts(side: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {name: listed["artifacts"][0] for name, listed in side.get("artifacts", {}).items()}


def _received(
    kind: type[types.Artifact], theirs: dict[str, Any], order: StepDefinition
) -> types.Artifact:
    artifact = kind()
    artifact.set_mlmd_artifact(
        json_format.Parse(theirs["metadata"][_RECORD], metadata_store_pb2.Artifact())
    )
    if not order.root:
        artifact.uri = local_path(theirs["uri"])
    return artifact


def _sent(
    artifact: types.Artifact, theirs: dict[str, Any], order: StepDefinition
) -> dict[str, Any]:
    metadata = {_RECORD: json_format.MessageToJson(artifact.mlmd_artifact, indent=None)}
    if order.root:
        storage.write_text(local_path(theirs["uri"]), f"{artifact.uri}\n")
        metadata["location"] = artifact.uri
    return metadata


def _metrics(record: RunRecord) -> dict[str, float]:
    """Returns the metrics to show, without undefined ones, for which JSON has no number."""
    defined = {name: x for name, x in record.evaluation.metrics.items() if math.isfinite(x)}
    version = record.push.version
    return defined | {
        "blessed": int(record.verdict.blessed),
        "version": int(os.path.basename(version)) if version else 0,
    }
