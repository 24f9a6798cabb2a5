"""The functions that TFX's stock Transform and Trainer call."""

import os
from typing import Any

from schemas.steps.data import TransformConfig
from schemas.steps.training import TrainerConfig
from trainer.export import probes
from trainer.export.saved_model import export
from trainer.io.analysis import Columns
from trainer.tasks.base import task_class
from trainer.training import checkpoints, resume
from trainer.training.distribution.devices import needs_fresh_process
from trainer.training.job import Job
from trainer.training.loop import best_checkpoint
from trainer.training.process import run_in_subprocess


def preprocessing_fn(inputs: Columns, custom_config: dict[str, Any]) -> Columns:
    options = TransformConfig.model_validate(custom_config).task
    return dict(task_class(options).analyse(options, inputs))


def run_fn(fn_args: Any) -> None:
    config = TrainerConfig.model_validate(fn_args.custom_config)
    # TFX hands over paths inside the artefacts: <records>/Split-train/*, <encoder>/Format-Serving.
    records = os.path.dirname(os.path.dirname(fn_args.train_files[0]))
    encoder = fn_args.base_model and os.path.dirname(fn_args.base_model)
    job = Job(config, records, fn_args.transform_graph_path, encoder, fn_args.model_run_dir)
    task, saves = job.task(), job.saves
    job = job.settled(task)
    if needs_fresh_process(job.config.hardware):
        run_in_subprocess(job)
    else:
        job.run(task)

    # A network of its own, because the export computes in float32 whatever training did.
    network = task.network()
    checkpoints.restore(best_checkpoint(job.folder), network.named_variables())
    export(task, network, config.layout, fn_args.serving_model_dir)
    probes.write(task, network, job.folder)
    resume.discard(saves)
