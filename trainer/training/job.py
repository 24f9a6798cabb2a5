"""A training job, described by folders so that another process can run it."""

import functools
import hashlib
import json
import os
import tempfile
from dataclasses import dataclass, replace

from schemas.artifacts.manifests import RecordsManifest, TrainingManifest
from schemas.errors import InputError, Problem
from schemas.steps.training import TrainerConfig
from schemas.tasks import own
from trainer import progress
from trainer.io import storage
from trainer.io.digests import code_digest, digest_files
from trainer.io.graphs import unoptimised
from trainer.io.record_io import list_shards, split_folder
from trainer.layers.memory import release
from trainer.tasks.base import Task, load_task
from trainer.tasks.context import load_start
from trainer.tasks.protocols import SelfTrains, StartsFromLinearFit, implements
from trainer.training import recipe
from trainer.training.distribution.devices import open_devices, why_gpus_are_unused
from trainer.training.distribution.micro_batches import resolve_strands
from trainer.training.inputs import Records
from trainer.training.linear_fit import start_from_fit
from trainer.training.loop import Training
from trainer.training.optimization.precision import resolve_precision
from trainer.training.optimization.precision_probe import fastest_precision
from trainer.training.preparation import Preparation
from trainer.training.recurrent_state import state_size
from trainer.training.resume import can_resume, recorded_precision
from trainer.training.self_training import SelfTraining
from trainer.training.step import Learner

_LEARNING = {
    "task": True,
    "train": True,
    "recipe": True,
    "extra_metrics": True,
    "model": {"max_length", "pooling", "dropout"},
}

_MIN_STEPS_TO_PROBE, _AT_WIDTH = 50, 384
"""A shorter run could not win back the seconds that choosing a precision takes."""
_FORWARD_PASSES_PER_STEP = 3


@dataclass(frozen=True)
class Job:
    config: TrainerConfig
    records: str
    transform_graph: str
    encoder: str | None
    folder: str
    unused_gpus: str | None = None
    """Why `device: auto` leaves the machine's GPUs unused. `settled` finds it out."""

    def task(self) -> Task:
        return load_task(self.config, self.transform_graph, self.encoder)

    @functools.cached_property
    def key(self) -> str:
        """A digest of everything that affects the trained weights, apart from the files' paths."""
        start = load_start(self.config.task, self.encoder)
        shards = [path for paths in self._shards().values() for path in paths]
        parts = [
            self.config.model_dump(mode="json", include=_LEARNING),  # type: ignore[arg-type]
            start.described(),
            digest_files([*shards, *start.weight_files]),
            code_digest(__name__, task=self.config.task),
            own.running_digest(self.config.task),
        ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]

    @property
    def saves(self) -> str | None:
        return self.config.checkpoints and os.path.join(self.config.checkpoints, self.key)

    def settled(self, task: Task) -> "Job":
        """Returns the job with its `auto` hardware settings resolved for this machine."""
        width = task.context.encoder.config.hidden_size if task.options.has_encoder else 0
        hardware = resolve_strands(
            self.config.hardware,
            self.config.train,
            width,
            self._steps(task),
            task.options.strand_rows,
        )
        config = self.config.model_copy(update={"hardware": hardware})
        return replace(self, config=config, unused_gpus=why_gpus_are_unused(self.config.hardware))

    def run(self, task: Task) -> None:
        config = self.config
        train = self._plan(task).train.model_copy(update={"precision": self._precision(task)})
        learner = Learner(task, train, config.hardware, self._work(task))
        self._check_agreement(learner)
        with unoptimised(not learner.is_compiled):
            storage.write_manifest(self.folder, self._train(learner))
        release(learner.state.values())

    @functools.cached_property
    def _rows(self) -> dict[str, int]:
        return storage.read_manifest(self.records, RecordsManifest).rows

    def _plan(self, task: Task) -> recipe.Plan:
        return recipe.plan_job(self.config, self._rows, task.learning_rate)

    def _train(self, learner: Learner) -> TrainingManifest:
        config, task = self.config, learner.task
        plan, splits = self._plan(task), self._splits(task)
        records, train, chosen, warnings = splits["train"], plan.train, "", []
        validation, seconds = splits.get("validation"), config.hardware.checkpoint_seconds
        with tempfile.TemporaryDirectory(prefix="weft-") as scratch:
            if config.recipe.chooses_epochs or config.recipe.fits_head or plan.folds:
                prepared = Preparation(learner, plan, records, config.recipe.fits_head, scratch)
                progress.report(progress.Noted(f"recipe {(chosen := prepared.summary)}"))
                # A checkpoint of the final training holds the out-of-fold predictions already.
                is_resuming = learner.replicas.any(can_resume(self.saves))
                if not is_resuming and (held_out := prepared.cross_validate()):
                    held_out.write(self.folder)
                records = prepared.start()
            if (
                implements(task, StartsFromLinearFit)
                and task.has_linear_fit
                and train.total_steps(1)
            ):
                chosen = start_from_fit(task, learner, records, scratch)
            # A teacher's answers take the place of guesses.
            if implements(task, SelfTrains) and task.guessing and not config.train.teacher:
                adapting = SelfTraining(learner, task.guessing, config, records, scratch)
                train, records = adapting.train, adapting.labelled
                if adapting.has_rows_to_guess:
                    adapting.learn_labelled(validation, self.saves)
                    train, records = adapting.with_guesses()
                chosen, warnings = adapting.summary, adapting.warnings
                progress.report(progress.Noted(f"recipe {chosen}"))
            training = Training(
                learner, train, records, validation, self.folder, self.saves, seconds
            )
            manifest = training.run()
        warnings += recipe.warnings(config, task, manifest, splits["train"].count)
        if self.unused_gpus:
            warnings.append(f"The model was trained on the CPU. {self.unused_gpus}")
        return manifest.model_copy(update={"recipe": chosen, "warnings": warnings})

    def _precision(self, task: Task) -> str:
        """Resolves `train.precision: auto`. All workers take the chief's choice."""
        if (asked := self.config.train.precision) != "auto":
            return asked
        replicas = open_devices(self.config.hardware)
        chosen = recorded_precision(self.saves, replicas.kind)
        if not chosen and replicas.kind == "CPU" and self._repays_probing(task):
            chosen = fastest_precision(task.context.encoder.config)
        return replicas.chiefs_text(chosen or resolve_precision(asked, replicas.kind))

    def _repays_probing(self, task: Task) -> bool:
        if not task.options.has_encoder:
            return False
        # A step's time grows with the square of the width.
        weight = max(task.context.encoder.config.hidden_size / _AT_WIDTH, 1) ** 2
        return self._steps(task) * weight >= _MIN_STEPS_TO_PROBE

    def _steps(self, task: Task) -> int:
        return self._plan(task).steps(self._rows["train"])

    def _work(self, task: Task) -> float:
        """Returns the steps, plus those that a pass over the validation rows is worth."""
        rows = self._rows.get("validation", 0)
        return self._steps(task) + rows / self.config.train.batch_size / _FORWARD_PASSES_PER_STEP

    def _splits(self, task: Task) -> dict[str, Records]:
        return {
            split: Records(paths, self._rows[split], task.layout, bool(state_size(task)))
            for split, paths in self._shards().items()
        }

    def _shards(self) -> dict[str, list[str]]:
        return {split: list_shards(split_folder(self.records, split)) for split in self._rows}

    def _check_agreement(self, learner: Learner) -> None:
        replicas = learner.replicas
        own = f"{self.key} {learner.precision} {replicas} {self.config.hardware}"
        if replicas.any(replicas.chiefs_text(own) != own):
            message = (
                "the workers do not all have the same data, spec, encoder, devices and version of "
                "Weft. Make them equal, and restart all workers."
            )
            raise InputError(Problem(message, "TF_CONFIG"))
