"""The function that TFX's stock Trainer calls."""

import os
from typing import Any

from schemas.artifacts.tuning import TRAINER, Tuning
from schemas.steps.training import TrainerConfig
from trainer.io import storage
from trainer.training import resume
from trainer.training.distribution.devices import needs_fresh_process
from trainer.training.job import Job
from trainer.training.process import run_in_subprocess

_NOTE = "The weights are in this step's model_run output. The Exporter writes the SavedModel.\n"


def run_fn(fn_args: Any) -> None:
    """Trains, and leaves the logs and the best checkpoint in the `model_run` artifact."""
    job = job_of(fn_args)
    train(job)
    # The stock Trainer fails unless this folder exists.
    storage.write_text(os.path.join(fn_args.serving_model_dir, "README.txt"), _NOTE)
    resume.discard(job.saves)


def job_of(fn_args: Any) -> Job:
    """Returns the training job that TFX's `FnArgs` describe."""
    given = fn_args.custom_config
    if tuned := getattr(fn_args, "hyperparameters", None):
        given = Tuning.model_validate(tuned).applied(TRAINER, given)
    config = TrainerConfig.model_validate(given)
    # TFX passes paths inside the artifacts: <records>/Split-train/*, <encoder>/Format-Serving.
    records = os.path.dirname(os.path.dirname(fn_args.train_files[0]))
    encoder = fn_args.base_model and os.path.dirname(fn_args.base_model)
    return Job(config, records, fn_args.transform_graph_path, encoder, fn_args.model_run_dir)


def train(job: Job) -> None:
    """Runs the job, in a new process if its devices need one."""
    task = job.task()
    job = job.settled(task)
    if needs_fresh_process(job.config.hardware):
        run_in_subprocess(job)
    else:
        job.run(task)
