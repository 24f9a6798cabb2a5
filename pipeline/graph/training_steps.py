"""The steps from training records to an exported model."""

import os
import uuid
from typing import Any

from tfx import components as stock
from tfx.proto import trainer_pb2

from components.export.exporter import Exporter
from pipeline.graph.index_steps import add_index_steps
from pipeline.graph.wiring import Graph
from schemas.sections.data import FileLayout
from schemas.sections.model import Model
from schemas.sections.train import Teaching
from schemas.sections.workers import Workers
from schemas.spec.root import Spec
from schemas.steps.recipe import recipe_of
from schemas.steps.training import ExporterConfig, TrainerConfig
from schemas.tasks.search_index import has_index


def add_training_steps(graph: Graph, spec: Spec, root: str | None, workers: Workers) -> None:
    """Adds the Trainer and, on the chief worker, the Exporter."""
    teacher, recipe = spec.train.teacher, recipe_of(spec)
    common: dict[str, Any] = {
        # A metric that only the gate names must not rerun the training.
        "extra_metrics": [name for name in spec.extra_metrics if name == spec.train.monitor],
        "teaching": teacher and Teaching(temperature=teacher.temperature, share=teacher.share),
        "fits_head": recipe.fits_head,
    }
    config = TrainerConfig(
        # Nor must a setting that only the export needs.
        task=spec.task.for_training(),
        model=spec.model.model_copy(update={"explain": Model().explain}),
        **common,
        train=spec.train,
        recipe=recipe,
        hardware=spec.runtime.hardware,
        checkpoints=root and os.path.join(root, "checkpoints"),
        occasion=uuid.uuid4().hex if workers.count > 1 else "",
    )
    trainer = stock.Trainer(
        examples=graph.channels["records"],
        transform_graph=graph.channels["transform_graph"],
        base_model=graph.channels.get("encoder"),
        hyperparameters=graph.channels.get("tuning"),
        run_fn="trainer.training.entry_point.run_fn",
        custom_config=config.model_dump(mode="json"),
        # `run_fn` finds the validation split itself, since there may be none.
        eval_args=trainer_pb2.EvalArgs(splits=["train"]),
    )
    graph.add(trainer)
    # The stock Trainer's `model` holds no SavedModel. Later steps read the Exporter's.
    del graph.channels["model"]
    if not workers.rank:
        if has_index(spec.task):
            add_index_steps(graph, spec, root)
        layout = FileLayout(**spec.data.model_dump(include=set(FileLayout.model_fields)))
        exported = ExporterConfig(
            task=spec.task, model=spec.model, layout=layout, onnx=spec.export.onnx, **common
        )
        graph.connect(Exporter, exported)
