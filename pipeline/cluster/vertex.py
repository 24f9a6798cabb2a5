"""Compiles a spec for Vertex AI, through TFX's own runner."""

import os
from typing import Any

from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineDeploymentConfig
from kubernetes.utils.quantity import parse_quantity
from tfx.orchestration.kubeflow.v2 import kubeflow_v2_dag_runner as tfx_runner
from tfx.orchestration.pipeline import Pipeline

from pipeline.cluster.checks import TRAINING_STEPS, cluster_name
from pipeline.cluster.step_definition import escape_placeholders
from pipeline.graph.build import build_graph
from schemas.sections.runtime import Runtime
from schemas.spec.root import Spec

Resources: Any = PipelineDeploymentConfig.PipelineContainerSpec.ResourceSpec


def compile_spec(spec: Spec, output: str) -> None:
    """A `.json` file holds a PipelineJob, and a `.yaml` file the bare PipelineSpec."""
    runtime = spec.runtime
    nodes = build_graph(spec, runtime.pipeline_root).nodes
    for node in nodes:
        for name in node.exec_properties.keys() & {"config", "custom_config"}:
            node.exec_properties[name] = escape_placeholders(node.exec_properties[name])
        if node.id in TRAINING_STEPS:
            node.with_platform_config(_resources(runtime))
    # `tfx pipeline create --build-image` takes one name, not a mapping.
    training = {node.id: runtime.trainer.image for node in nodes if node.id in TRAINING_STEPS}
    own = {"default_image_path": runtime.image, **training}
    images = own if runtime.trainer.image else runtime.image
    # TFX's runner has no setting for a container's variables, but has one for its command.
    settings = [f"{name}={value}" for name, value in runtime.env.items()]
    config = tfx_runner.KubeflowV2DagRunnerConfig(
        default_image=images,
        default_commands=["env", *settings, *tfx_runner.KUBEFLOW_TFX_CMD] if settings else None,
        use_pipeline_spec_2_1=True,
    )
    # Vertex caches by parameters, so it would miss new data and a new baseline.
    pipeline = Pipeline(cluster_name(spec), runtime.pipeline_root, None, nodes, enable_cache=False)
    tfx_runner.KubeflowV2DagRunner(config, *os.path.split(output)).run(pipeline)


def _resources(runtime: Runtime) -> Any:
    pod = runtime.trainer
    resources = Resources(
        cpu_limit=float(parse_quantity(pod.cpu or 0)),
        memory_limit=float(parse_quantity(pod.memory or 0)) / 1e9,
    )
    if pod.accelerator:
        resources.accelerator.type = pod.accelerator
        resources.accelerator.count = runtime.replicas or 1
    return resources
