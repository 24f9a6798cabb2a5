"""The steps from training records to a model."""

import os
import uuid

from tfx import components as stock
from tfx.proto import trainer_pb2

from pipeline.graph.wiring import Graph
from schemas.sections.data import FileLayout
from schemas.sections.train import Teaching
from schemas.sections.workers import Workers
from schemas.spec.root import Spec
from schemas.steps.training import TrainerConfig


def add_training_steps(graph: Graph, spec: Spec, root: str | None, workers: Workers) -> None:
    teacher = spec.train.teacher
    config = TrainerConfig(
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
