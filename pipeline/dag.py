"""Builds the TFX pipeline of a spec. Nothing here reads data."""

import os
import uuid
from collections.abc import Mapping
from typing import Any

import tensorflow_data_validation as tfdv
from tfx import components as stock
from tfx.dsl.components.base.base_beam_component import BaseBeamComponent
from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import trainer_pb2, transform_pb2

from components.encoder_import import EncoderImport
from components.evaluator.component import Evaluator
from components.profiler.component import Profiler
from components.pusher import Pusher
from components.report.component import Report
from components.runners import beam_options, check_options
from components.scorer.component import BaselineScorer, Scorer
from components.serving_check import ServingCheck
from components.teacher import Teacher
from components.vector_import import VectorImport
from components.vocabulary_gen import VocabularyGen
from pipeline.sources import SOURCES
from pipeline.workdir import Workdir
from schemas import steps
from schemas.data import FileLayout
from schemas.model import EncoderSize, Model
from schemas.spec import Spec
from schemas.tasks import own
from schemas.train import Teaching
from schemas.workers import Workers

_RUN_TFX_JOBS = (stock.StatisticsGen, stock.Transform, Evaluator)


class Graph:
    """The steps so far, and their outputs by name."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.channels: dict[str, Any] = {}

    def add(self, node: Any, **renamed: str) -> None:
        self.nodes.append(node)
        self.channels |= {renamed.get(name, name): out for name, out in node.outputs.items()}

    def connect(
        self, step: Any, config: Any, reads: Mapping[str, str] | None = None, **renamed: str
    ) -> None:
        """Adds one of Weft's steps. An input reads the output of its name, or that in `reads`."""
        sources = {name: (reads or {}).get(name, name) for name in step.SPEC_CLASS.INPUTS}
        inputs = {name: self.channels[own] for name, own in sources.items() if own in self.channels}
        self.add(step(config, **inputs), **renamed)


def build_pipeline(spec: Spec, workdir: Workdir) -> tuple[Pipeline, dict[str, tuple[str, str]]]:
    """For this machine. Also gives, for each named output, its step and its key there."""
    root = workdir.steps(spec.runtime.pipeline_root)
    graph = build_graph(spec, root, Workers.of_environment())
    pipeline = Pipeline(
        pipeline_name=spec.name,
        pipeline_root=root,
        components=graph.nodes,
        enable_cache=True,
        metadata_connection_config=metadata.sqlite_metadata_connection_config(workdir.metadata),
    )
    channels = graph.channels.items()
    return pipeline, {name: (out.producer_component_id, out.output_key) for name, out in channels}


def build_graph(spec: Spec, root: str | None, workers: Workers | None = None) -> Graph:
    """`root` outlives a run. For a worker that is not the chief, the steps end with the Trainer."""
    workers, options = workers or Workers(), spec.runtime.beam_options
    check_options(options, ("runtime", "beam_options"))
    graph = Graph()
    _add_data_steps(graph, spec)
    _add_trainer(graph, spec, root, workers)
    if not workers.rank:
        _add_release_steps(graph, spec)
    for node in graph.nodes:
        if isinstance(node, BaseBeamComponent):
            node.with_beam_pipeline_args(beam_options(options, isinstance(node, _RUN_TFX_JOBS)))
    return graph


def _add_data_steps(graph: Graph, spec: Spec) -> None:
    task, source, out = spec.task, SOURCES[spec.task.source], graph.channels
    graph.connect(
        source.example_gen, steps.ExampleGenConfig(roles=task.chosen_roles, data=spec.data)
    )
    if task.has_encoder:
        graph.connect(EncoderImport, steps.EncoderImportConfig(**spec.model.model_dump()))
    elif task.vector_file:
        graph.connect(VectorImport, steps.VectorImportConfig(file=task.vector_file))
    size = spec.model.encoder
    if isinstance(size, EncoderSize) and isinstance(size.vocabulary, int):
        texts = [role.name for role in task.chosen_roles if role.is_text]
        wanted = steps.VocabularyGenConfig(roles=texts, size=size.vocabulary)
        graph.connect(VocabularyGen, wanted, learned="encoder")
    graph.connect(Profiler, steps.ProfilerConfig(roles=task.chosen_roles))

    profiled = [role.profiled for role in task.chosen_roles if role.kind != "id"]
    options = tfdv.StatsOptions(
        feature_allowlist=profiled, experimental_use_sketch_based_topk_uniques=True
    )
    graph.add(stock.StatisticsGen(out["examples"], stats_options=options))
    graph.add(stock.SchemaGen(out["statistics"], exclude_splits=["validation", "eval"]))
    graph.add(stock.ExampleValidator(out["statistics"], out["schema"]))
    analysed = steps.TransformConfig(task=task, code=own.code_digest(task))
    transform = stock.Transform(
        out["examples"],
        out["schema"],
        preprocessing_fn="trainer.entry_points.preprocessing_fn",
        custom_config=analysed.model_dump(mode="json"),
        splits_config=transform_pb2.SplitsConfig(analyze=["train"], transform=[]),
        # RecordGen applies the graph, in the pass that it makes anyway.
        materialize=False,
        disable_analyzer_cache=True,
        disable_statistics=True,
    )
    graph.add(transform)

    nodes, channels = source.prepare(spec, out["examples"], out.get("encoder"))
    graph.nodes += nodes
    out |= channels
    # The records depend on no other key of `model`, so no other may rerun RecordGen.
    model = Model(max_length=spec.model.max_length)
    seed = spec.train.seed if source.is_seeded else 0
    config = steps.RecordGenConfig(task=task, model=model, seed=seed)
    if teacher := spec.train.teacher:
        graph.connect(Teacher, steps.TeacherConfig(task=task, model=model, teacher=teacher.model))
        # Nor do they depend on how much the teacher counts.
        config.teaching = Teaching()
    graph.connect(source.record_gen, config, reads={"examples": "taught"} if teacher else {})


def _add_trainer(graph: Graph, spec: Spec, root: str | None, workers: Workers) -> None:
    teacher = spec.train.teacher
    config = steps.TrainerConfig(
        task=spec.task,
        model=spec.model,
        # A metric that only the gate names must not rerun the training.
        extra_metrics=[name for name in spec.extra_metrics if name == spec.train.monitor],
        teaching=teacher and Teaching(temperature=teacher.temperature, share=teacher.share),
        train=spec.train,
        layout=FileLayout(**spec.data.model_dump(include=set(FileLayout.model_fields))),
        hardware=spec.runtime.hardware,
        checkpoints=root and os.path.join(root, "checkpoints"),
        occasion=uuid.uuid4().hex if workers.count > 1 else "",
    )
    trainer = stock.Trainer(
        examples=graph.channels["records"],
        transform_graph=graph.channels["transform_graph"],
        base_model=graph.channels.get("encoder"),
        run_fn="trainer.entry_points.run_fn",
        custom_config=config.model_dump(mode="json"),
        # `run_fn` finds the validation split itself, since there may be none.
        eval_args=trainer_pb2.EvalArgs(splits=["train"]),
    )
    graph.add(trainer)


def _add_release_steps(graph: Graph, spec: Spec) -> None:
    task: Any = {"task": spec.task, "model": spec.model, "extra_metrics": spec.extra_metrics}
    depth = spec.evaluate.depth
    baseline = steps.BaselineScorerConfig(**task, depth=depth, push_to=spec.push.to)
    graph.connect(Scorer, steps.ScorerConfig(**task, depth=depth))
    graph.connect(BaselineScorer, baseline, scores="baseline_scores")
    graph.connect(
        Evaluator,
        steps.EvaluatorConfig(
            **task, slices=spec.evaluate.slices, gate=spec.gate, held_out=spec.data.eval
        ),
    )
    graph.connect(ServingCheck, steps.NoConfig())
    graph.connect(Pusher, spec)
    graph.connect(Report, spec)
