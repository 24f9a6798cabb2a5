"""Builds the TFX pipeline of a spec. Nothing here reads data."""

import os

import tensorflow_data_validation as tfdv
from tfx import components as stock
from tfx.orchestration import metadata
from tfx.orchestration.pipeline import Pipeline
from tfx.proto import trainer_pb2, transform_pb2

from components.encoder_import import EncoderImport
from components.evaluator.component import Evaluator
from components.example_gen.component import ExampleGen
from components.pusher import Pusher
from components.record_gen import RecordGen
from pipeline.workdir import Workdir
from schemas import steps
from schemas.data import FileLayout
from schemas.model import Model
from schemas.spec import Spec

# The DirectRunner's own engine. Under the name "DirectRunner", Beam first downloads Prism.
LOCAL_RUNNER = "FnApiRunner"


def build_pipeline(spec: Spec, workdir: Workdir) -> Pipeline:
    task = spec.task
    # The records depend on no other key of `model`, so no other may rerun RecordGen.
    record_model = Model(max_length=spec.model.max_length)

    example_gen = ExampleGen(steps.ExampleGenConfig(roles=list(task.roles), data=spec.data))
    examples = example_gen.outputs["examples"]
    encoder_import = EncoderImport(steps.EncoderImportConfig(**spec.model.model_dump()))
    encoder = encoder_import.outputs["encoder"]

    profiled = [role.name for role in task.roles if role.kind != "id"]
    statistics_gen = stock.StatisticsGen(
        examples, stats_options=tfdv.StatsOptions(feature_allowlist=profiled)
    )
    statistics = statistics_gen.outputs["statistics"]
    schema_gen = stock.SchemaGen(statistics, exclude_splits=["validation", "eval"])
    schema = schema_gen.outputs["schema"]
    validator = stock.ExampleValidator(statistics, schema)
    transform = stock.Transform(
        examples,
        schema,
        preprocessing_fn="trainer.entry_points.preprocessing_fn",
        custom_config=steps.TaskConfig(task=task).model_dump(mode="json"),
        splits_config=transform_pb2.SplitsConfig(analyze=["train"], transform=[]),
        # RecordGen applies the graph, in the pass that it makes anyway.
        materialize=False,
        disable_analyzer_cache=True,
        disable_statistics=True,
    )
    graph = transform.outputs["transform_graph"]

    record_gen = RecordGen(
        steps.TaskConfig(task=task, model=record_model),
        examples=examples,
        anomalies=validator.outputs["anomalies"],
        transform_graph=graph,
        encoder=encoder,
    )
    layout = FileLayout(**spec.data.model_dump(include=set(FileLayout.model_fields)))
    training = steps.TrainerConfig(task=task, model=spec.model, train=spec.train, layout=layout)
    trainer = stock.Trainer(
        examples=record_gen.outputs["records"],
        transform_graph=graph,
        base_model=encoder,
        run_fn="trainer.entry_points.run_fn",
        custom_config=training.model_dump(mode="json"),
        # `run_fn` finds the validation split itself, since there may be none.
        eval_args=trainer_pb2.EvalArgs(splits=["train"]),
    )
    model = trainer.outputs["model"]
    evaluator = Evaluator(
        steps.EvaluatorConfig(task=task, model=spec.model, evaluate=spec.evaluate, gate=spec.gate),
        examples=examples,
        transform_graph=graph,
        encoder=encoder,
        model=model,
    )
    pusher = Pusher(spec.push, model=model, blessing=evaluator.outputs["blessing"])

    nodes = [example_gen, encoder_import, statistics_gen, schema_gen, validator, transform]
    return Pipeline(
        pipeline_name=spec.name,
        pipeline_root=spec.runtime.pipeline_root or os.path.join(workdir.path, "steps"),
        components=[*nodes, record_gen, trainer, evaluator, pusher],
        enable_cache=True,
        metadata_connection_config=metadata.sqlite_metadata_connection_config(workdir.metadata),
        beam_pipeline_args=_beam_options(spec.runtime.beam_options),
    )


def _beam_options(given: list[str]) -> list[str]:
    named = {option.partition("=")[0]: option.partition("=")[2] for option in given}
    if named.get("--runner", "DirectRunner").lower() not in ("directrunner", "direct"):
        return given
    # Unless an image is named, TFX packs itself into an sdist before each job, for remote workers.
    return [*given, f"--runner={LOCAL_RUNNER}", "--sdk_container_image=unused"]
