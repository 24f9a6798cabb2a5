"""Exports the best checkpoint of a finished training."""

import functools
from typing import cast

from schemas.sections.data import FileLayout
from schemas.sections.export import Precision
from trainer.export import probes
from trainer.export.calibrating import calibrate
from trainer.export.held_out_answers import write_held_out_answers
from trainer.export.saved_model import export
from trainer.export.validating import observe_validation
from trainer.layers.draws import deferring
from trainer.layers.memory import release
from trainer.tasks.base import Task
from trainer.tasks.labelled import Labelled
from trainer.tasks.protocols import FitsExport, HasIndex, implements
from trainer.training import checkpoints


def export_trained(
    task: Task,
    model_run: str,
    layout: FileLayout,
    folder: str,
    probes_folder: str,
    records: str | None = None,
    onnx: Precision | None = None,
) -> None:
    """Writes the SavedModel, which computes in float32 whatever precision training used.

    Args:
        task: The task, with the options that only the export needs.
        model_run: The Trainer's output folder.
        layout: How the training files were read.
        folder: Where to write the SavedModel.
        probes_folder: Where to write the answers that ServingCheck compares it with.
        records: RecordGen's output folder, which a classifier needs to fit thresholds.
        onnx: The precision of an ONNX model to add.
    """
    with deferring():
        network = task.network()
    checkpoints.restore(checkpoints.best_checkpoint(model_run), network.named_variables())
    if isinstance(task, Labelled):
        calibrate(task, network, model_run, records)
    if implements(task, FitsExport):
        task.fit_export(functools.partial(observe_validation, cast(Task, task), network, records))
    export(task, network, layout, folder)
    write_held_out_answers(task, model_run, folder)
    if onnx:
        # Only a run that asks for it pays for importing ONNX.
        from trainer.export.onnx.writer import add_onnx

        add_onnx(task, network, onnx, folder, probes_folder)
    probes.write(task, network, probes_folder)
    release(network.named_variables().values())
    if implements(task, HasIndex):
        release(task.index_variables.values())
