"""A training job, described by folders so that another process can run it."""

import functools
import hashlib
import json
import os
from dataclasses import dataclass, replace

from schemas.artifacts.manifests import RecordsManifest
from schemas.errors import InputError, Problem
from schemas.steps.training import TrainerConfig
from schemas.tasks import own
from trainer.io import storage
from trainer.io.digests import code_digest, digest_files
from trainer.io.record_io import list_shards, split_folder
from trainer.tasks.base import Task, load_task
from trainer.tasks.context import load_start
from trainer.training.distribution.devices import open_devices
from trainer.training.distribution.micro_batches import resolve_strands
from trainer.training.inputs import Records
from trainer.training.loop import Training
from trainer.training.optimization.precision import resolve_precision
from trainer.training.optimization.precision_probe import fastest_precision
from trainer.training.recurrent_state import state_size
from trainer.training.resume import recorded_precision
from trainer.training.step import Learner

_LEARNING = {
    "task": True,
    "train": True,
    "extra_metrics": True,
    "model": {"max_length", "pooling", "dropout"},
}

_MIN_STEPS_TO_PROBE = 50
"""A shorter run could not win back the seconds that choosing a precision takes."""


@dataclass(frozen=True)
class Job:
    config: TrainerConfig
    records: str
    transform_graph: str
    encoder: str | None
    folder: str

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
            self.config.hardware, self.config.train, width, self._steps(task)
        )
        return replace(self, config=self.config.model_copy(update={"hardware": hardware}))

    def run(self, task: Task) -> None:
        config, splits = self.config, self._splits(task)
        train = config.train.model_copy(update={"precision": self._precision(task)})
        learner = Learner(task, train, config.hardware)
        self._check_agreement(learner)
        training = Training(
            learner,
            config.train,
            splits["train"],
            splits.get("validation"),
            self.folder,
            self.saves,
            config.hardware.checkpoint_seconds,
        )
        storage.write_manifest(self.folder, training.run())

    def _precision(self, task: Task) -> str:
        """Resolves `train.precision: auto`. All workers take the chief's choice."""
        if (asked := self.config.train.precision) != "auto":
            return asked
        replicas = open_devices(self.config.hardware)
        chosen = recorded_precision(self.saves, replicas.kind)
        is_worth_it = task.options.has_encoder and self._steps(task) >= _MIN_STEPS_TO_PROBE
        if not chosen and replicas.kind == "CPU" and is_worth_it:
            chosen = fastest_precision(task.context.encoder.config)
        return replicas.chiefs_text(chosen or resolve_precision(asked, replicas.kind))

    def _steps(self, task: Task) -> int:
        train = self.config.train
        return train.total_steps(self._splits(task)["train"].steps_per_epoch(train.batch_size))

    def _splits(self, task: Task) -> dict[str, Records]:
        counts = storage.read_manifest(self.records, RecordsManifest).rows
        return {
            split: Records(paths, counts[split], task.layout, bool(state_size(task)))
            for split, paths in self._shards().items()
        }

    def _shards(self) -> dict[str, list[str]]:
        splits = storage.read_manifest(self.records, RecordsManifest).rows
        return {split: list_shards(split_folder(self.records, split)) for split in splits}

    def _check_agreement(self, learner: Learner) -> None:
        replicas = learner.replicas
        own = f"{self.key} {learner.precision} {replicas} {self.config.hardware}"
        if replicas.any(replicas.chiefs_text(own) != own):
            message = (
                "the workers do not all have the same data, spec, encoder, devices and version of "
                "Weft. Make them equal, and restart all workers."
            )
            raise InputError(Problem(message, "TF_CONFIG"))
