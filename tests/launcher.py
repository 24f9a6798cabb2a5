"""Runs a compiled definition as Kubeflow's driver and launcher do, without Kubernetes.

Each step's own command line runs in a process of its own. Its disk holds only its declared inputs,
and, as in an object store, only files pass from one step to the next.
"""

import graphlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml
from google.protobuf import json_format
from kfp.pipeline_spec import pipeline_spec_pb2 as protos

from tests import toy


@dataclass
class Stored:
    files: dict[Path, bytes]
    artefact: protos.RuntimeArtifact

    @property
    def metadata(self):
        return json_format.MessageToDict(self.artefact.metadata)


def load(path):
    """Returns the pipeline and its containers. Like the server, it refuses an unknown field."""
    document = next(yaml.safe_load_all(Path(path).read_text()))
    pipeline = json_format.ParseDict(document, protos.PipelineSpec())
    deployment = json_format.ParseDict(
        document["deploymentSpec"], protos.PipelineDeploymentConfig()
    )
    labels = {
        name: pipeline.components[task.component_ref.name].executor_label
        for name, task in pipeline.root.dag.tasks.items()
    }
    return pipeline, {name: deployment.executors[label].container for name, label in labels.items()}


def execute(path, disk):
    """Returns each output by its task and key, and what each task printed."""
    (pipeline, containers), store, printed = load(path), {}, {}
    tasks = pipeline.root.dag.tasks
    needs = {name: task.dependent_tasks for name, task in tasks.items()}
    for name in graphlib.TopologicalSorter(needs).static_order():
        disk.mkdir()
        given = _executor_input(name, pipeline, store, disk)
        line = [*containers[name].command, *containers[name].args]
        line = [part.replace("{{$}}", json_format.MessageToJson(given)) for part in line]
        result = toy.command(*line, cwd=disk)
        assert result.returncode == 0, f"{name}: {result.stderr}"
        printed[name] = result.stdout

        written = json.loads(Path(given.outputs.output_file).read_text())
        told = json_format.ParseDict(written, protos.ExecutorOutput()).artifacts
        for key, listed in given.outputs.artifacts.items():
            [artefact] = listed.artifacts
            for more in told[key].artifacts:
                artefact.metadata.MergeFrom(more.metadata)
            files = [
                file
                for file in [Path(artefact.uri), *Path(artefact.uri).rglob("*")]
                if file.is_file()
            ]
            store[name, key] = Stored({file: file.read_bytes() for file in files}, artefact)
        shutil.rmtree(disk)
    return store, printed


def _executor_input(name, pipeline, store, disk):
    task, given = pipeline.root.dag.tasks[name], protos.ExecutorInput()
    for key, parameter in task.inputs.parameters.items():
        given.inputs.parameter_values[key].CopyFrom(parameter.runtime_value.constant)
    for key, wanted in task.inputs.artifacts.items():
        source = wanted.task_output_artifact
        stored = store[source.producer_task, source.output_artifact_key]
        given.inputs.artifacts[key].artifacts.append(stored.artefact)
        for file, content in stored.files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    declared = pipeline.components[task.component_ref.name].output_definitions.artifacts
    (disk / name).mkdir()
    for key, output in declared.items():
        uri = str(disk / name / key)
        given.outputs.artifacts[key].artifacts.add(uri=uri, type=output.artifact_type)
    given.outputs.artifacts["executor-logs"].artifacts.add(uri=str(disk / name / "logs"))
    given.outputs.output_file = str(disk / name / "output_metadata.json")
    return given
