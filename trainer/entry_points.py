"""The functions that TFX's stock Transform and Trainer call."""

import os
from typing import Any

from schemas.manifests import RecordsManifest
from schemas.steps import TaskConfig, TrainerConfig
from trainer import probes, storage
from trainer.analysis import Columns
from trainer.export import export
from trainer.record_io import list_shards, split_folder
from trainer.tasks.base import load_task, task_class
from trainer.training import checkpoints
from trainer.training.inputs import Records
from trainer.training.loop import best_checkpoint, train_task


def preprocessing_fn(inputs: Columns, custom_config: dict[str, Any]) -> Columns:
    options = TaskConfig.model_validate(custom_config).task
    return dict(task_class(options).analyse(options, inputs))


def run_fn(fn_args: Any) -> None:
    config = TrainerConfig.model_validate(fn_args.custom_config)
    # TFX hands over paths inside the artefacts: <records>/Split-train/*, <encoder>/Format-Serving.
    artefact = os.path.dirname(os.path.dirname(fn_args.train_files[0]))
    task = load_task(config, fn_args.transform_graph_path, os.path.dirname(fn_args.base_model))
    splits = {
        split: Records(list_shards(split_folder(artefact, split)), count, task.layout)
        for split, count in storage.read_manifest(artefact, RecordsManifest).rows.items()
    }

    folder = fn_args.model_run_dir
    manifest = train_task(task, config.train, splits["train"], splits.get("validation"), folder)
    storage.write_manifest(folder, manifest)

    # A network of its own, because the export computes in float32 whatever training did.
    network = task.network()
    checkpoints.restore(best_checkpoint(folder), network.named_variables())
    export(task, network, config.layout, fn_args.serving_model_dir)
    probes.write(task, network, folder)
