"""The functions named in cluster definitions that were compiled before there was an Exporter."""

from typing import Any

from trainer.export.trained import export_trained
from trainer.tasks.preprocessing import preprocessing_fn
from trainer.training import resume
from trainer.training.entry_point import job_of, train

__all__ = ["preprocessing_fn", "run_fn"]


def run_fn(fn_args: Any) -> None:
    """Trains and exports in one step. ServingCheck then finds its probes in `model_run`."""
    job = job_of(fn_args)
    train(job)
    export_trained(job.task(), job.folder, job.config.layout, fn_args.serving_model_dir, job.folder)
    resume.discard(job.saves)
