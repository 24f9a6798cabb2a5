"""Exports the best checkpoint of a finished training."""

from schemas.sections.data import FileLayout
from trainer.export import probes
from trainer.export.saved_model import export
from trainer.tasks.base import Task
from trainer.training import checkpoints


def export_trained(
    task: Task, model_run: str, layout: FileLayout, folder: str, probes_folder: str
) -> None:
    """Writes the SavedModel, which computes in float32 whatever precision training used.

    Args:
        task: The task, with the options that only the export needs.
        model_run: The Trainer's output folder.
        layout: How the training files were read.
        folder: Where to write the SavedModel.
        probes_folder: Where to write the answers that ServingCheck compares it with.
    """
    network = task.network()
    checkpoints.restore(checkpoints.best_checkpoint(model_run), network.named_variables())
    export(task, network, layout, folder)
    probes.write(task, network, probes_folder)
