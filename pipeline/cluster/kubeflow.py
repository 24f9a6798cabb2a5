"""Compiles a spec for open-source Kubeflow Pipelines 2, which cannot run TFX's own definition."""

import datetime
import inspect
import re
from typing import Any

from kfp import compiler, dsl, kubernetes
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent

from pipeline.cluster.checks import TRAINING_STEPS, cluster_name, shared_root
from pipeline.cluster.step_definition import StepDefinition, escape_placeholders
from pipeline.graph.build import build_graph
from schemas.errors import InputError, Problem
from schemas.sections.base import is_uri
from schemas.sections.runtime import Runtime
from schemas.spec.root import Spec

_KINDS = {"Examples": dsl.Dataset, "Model": dsl.Model}
_SHOWN = {"Report": {"metrics": dsl.Metrics, "page": dsl.HTML}}
"""Further outputs, which Kubeflow's pages display."""
_ACCELERATORS = {"gpu": "nvidia.com/gpu", "tpu": "google.com/tpu"}
_RETRIES = 2
_RETRY_WINDOW = datetime.timedelta(days=30)
"""Argo counts this from the first attempt's start. It then retries no more, and kills a retry."""


def compile_spec(spec: Spec, output: str) -> None:
    runtime, root = spec.runtime, shared_root(spec.runtime)
    graph = build_graph(spec, root)
    images = dict.fromkeys(TRAINING_STEPS, runtime.trainer.image)
    components = [_component(node, images.get(node.id) or runtime.image) for node in graph.nodes]

    def assemble() -> None:
        tasks: dict[str, dsl.PipelineTask] = {}
        for node, component in zip(graph.nodes, components, strict=True):
            inputs = {
                name: tasks[channel.producer_component_id].outputs[channel.output_key]
                for name, channel in node.inputs.items()
            }
            task = tasks[node.id] = component(order=_order(node, root, spec), **inputs)
            # Kubeflow caches by parameters, so it would miss new data and a new baseline.
            task.set_display_name(node.id).set_caching_options(False)
            _supply(task, runtime)
        for name in filter(tasks.__contains__, TRAINING_STEPS):
            _equip(tasks[name], runtime)
            if root:
                # An evicted Trainer resumes from its checkpoint, and a Tuner from its trials.
                tasks[name].set_retry(_RETRIES)
        # The cache is off, so an evicted Exporter would otherwise cost the whole training.
        tasks["Exporter"].set_retry(_RETRIES)

    store = None if root else runtime.pipeline_root
    pipeline = dsl.pipeline(assemble, name=cluster_name(spec), pipeline_root=store)
    # The SDK's default is one hour, and its older releases cut a longer time down to that.
    for task in pipeline.pipeline_spec.root.dag.tasks.values():
        if task.HasField("retry_policy"):
            task.retry_policy.backoff_max_duration.FromTimedelta(_RETRY_WINDOW)
    compiler.Compiler().compile(pipeline, output)


def _component(node: Any, image: str | None) -> Any:
    """Builds a component. Kubeflow's SDK takes its inputs and outputs from a function signature."""

    def container(*_: object) -> dsl.ContainerSpec:
        return dsl.ContainerSpec(image, ["weft", "step"], ["{{$}}"])

    def kinds(channels: Any) -> dict[str, Any]:
        return {name: _KINDS.get(item.type_name, dsl.Artifact) for name, item in channels.items()}

    inputs, outputs = kinds(node.inputs), kinds(node.outputs) | _SHOWN.get(node.id, {})
    annotations = {
        "order": str,
        **{name: dsl.Input[kind] for name, kind in inputs.items()},
        **{name: dsl.Output[kind] for name, kind in outputs.items()},
    }
    container.__name__ = re.sub(r"\B([A-Z])", r"_\1", node.id).lower()
    container.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=annotation)
            for name, annotation in annotations.items()
        ]
    )
    return dsl.container_component(container)


def _order(node: Any, root: str | None, spec: Spec) -> str:
    is_beam = isinstance(node, BaseBeamComponent)
    order = StepDefinition(
        step=node.id,
        component=f"{type(node).__module__}:{type(node).__name__}",
        properties=node.exec_properties,
        beam_options=node.executor_spec.beam_pipeline_args if is_beam else [],
        root=root,
        push=spec.push if node.id == "ExampleGen" and is_uri(spec.push.to) else None,
        secrets=list(spec.runtime.secrets),
    )
    return escape_placeholders(order.model_dump_json())


def _supply(task: dsl.PipelineTask, runtime: Runtime) -> None:
    """Gives a step the volume and the variables that all steps have."""
    if runtime.volume:
        kubernetes.mount_pvc(task, runtime.volume.claim, runtime.volume.mount)
    for name, value in runtime.env.items():
        task.set_env_variable(name, value)
    for name, source in runtime.secrets.items():
        kubernetes.use_secret_as_env(task, source.name, {source.key: name})


def _equip(trainer: dsl.PipelineTask, runtime: Runtime) -> None:
    pod = runtime.trainer
    if runtime.device in _ACCELERATORS:
        trainer.set_accelerator_type(pod.accelerator or _ACCELERATORS[runtime.device])
        try:
            trainer.set_accelerator_limit(runtime.replicas or 1)
        except ValueError as error:
            raise InputError(
                Problem(f"kfp refuses it: {error}", key=("runtime", "replicas"))
            ) from None
    if pod.cpu:
        trainer.set_cpu_request(pod.cpu).set_cpu_limit(pod.cpu)
    if pod.memory:
        trainer.set_memory_request(pod.memory).set_memory_limit(pod.memory)
    for label, value in pod.node_selector.items():
        kubernetes.add_node_selector(trainer, label, value)
