"""Checks that the outside files which a step reads stay the same while it runs.

A cache key names what the files held just before the step ran. If they changed after that, the
step's outputs must not be reused under that key. A changed data or model file fails the step, which
may have read half of each version. An edit of a user's own task only keeps the step out of the
cache, because people do edit their code while a run goes on with the code that it has loaded.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from components.base import stamps, step
from components.base.task_source import load_export
from components.data import fingerprints
from components.search.index.source import load_retriever
from components.versions import store
from pipeline.graph.code_keys import OWN_TASK_FLAG
from schemas.artifacts.manifests import ExamplesManifest
from schemas.errors import InputError, Key
from schemas.sections.base import is_uri
from schemas.steps.data import ExampleGenConfig, TeacherConfig, VectorImportConfig
from schemas.steps.release import BaselineScorerConfig
from schemas.steps.task import TaskConfig
from schemas.steps.tuning import TunerConfig
from schemas.tasks import own
from trainer import progress
from trainer.io import folders, source_files, storage

_REMOTE_VERSIONS = 10
"""How many of the highest versions are watched in an object store, where each file is a request."""

Files = dict[str, Key]
"""For each file, the key of the spec that leads to it."""


def _data_files(config: ExampleGenConfig) -> Files:
    tables = fingerprints.data_files(config)
    return {path: ("data", name) for name, paths in tables.items() for path in paths}


def _model_files(model: str, key: Key) -> Files:
    """Lists the files of an export, or those of every version in a folder of versions."""
    versions = [model] if store.is_export(model) else list(store.folders(model).values())
    watched = versions[-_REMOTE_VERSIONS:] if is_uri(model) else versions
    return {path: key for paths in folders.for_each(folders.files_below, watched) for path in paths}


def _teacher_files(config: TunerConfig) -> Files:
    teacher = config.spec.train.teacher
    return _model_files(teacher.model, ("train", "teacher")) if teacher else {}


FILES_READ: dict[type, Callable[[Any], Files]] = {
    ExampleGenConfig: _data_files,
    VectorImportConfig: lambda config: {config.file: ("task",)},
    TeacherConfig: lambda config: _model_files(config.teacher, ("train", "teacher")),
    BaselineScorerConfig: lambda config: _model_files(config.push_to, ("push", "to")),
    TunerConfig: _teacher_files,
}
"""Lists a step's outside files, by the type of its config.

EncoderImport checks its own, because it learns which they are only by reading them.
"""


class WatchedInputs:
    """The outside files of one execution of a step, and the source files of a user's own task."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.is_reusable = True
        """Whether later runs may use the step's outputs. `finish` decides it."""

    def start(self, executor: type, flags: Sequence[str], parameters: Mapping[str, Any]) -> None:
        """Notes the files' state. Call this before the step's fingerprint is computed."""
        self._config, self._flags = _config(executor, parameters), flags
        self._files = self._list_files()
        self._stamps, self._code_stamps = stamps.take(self._files), self._stamp_code()
        if isinstance(self._config, TeacherConfig | BaselineScorerConfig) and self._files:
            # An earlier run in this process may have loaded another model from the same folder.
            load_export.cache_clear()
            load_retriever.cache_clear()

    def check(self) -> None:
        """Raises `InputError` if a file has changed since `start`, even if it was changed back."""
        try:
            files = self._list_files()
        except InputError:  # A file is missing, which its stamp will show.
            files = self._files
        if changed := stamps.changed(self._stamps, stamps.take(files)):
            key = (self._files | files)[changed[0]]
            raise stamps.changed_error(changed[0], self._name, key) from None

    def finish(self, outputs: step.Artifacts) -> None:
        """Makes all checks on a step that has written its outputs."""
        self.check()
        if isinstance(self._config, ExampleGenConfig):
            # A file may have matched a pattern only for a while.
            read = storage.read_manifest(outputs["examples"][0].uri, ExamplesManifest).files
            if passing := sorted(read.keys() - self._files.keys()):
                raise stamps.changed_error(passing[0], self._name, ("data",))
        if self._code_stamps and self._code_has_changed():
            code = f"the code of {self._config.task.type}"
            self.is_reusable = False
            progress.report(
                progress.Noted(f"{code} changed during this run, so {self._name} is not cached")
            )

    def _list_files(self) -> Files:
        list_files = FILES_READ.get(type(self._config))
        return list_files(self._config) if list_files else {}

    def _stamp_code(self) -> stamps.Stamps:
        task = getattr(self._config, "task", None)
        is_keyed = any(flag.startswith(OWN_TASK_FLAG) for flag in self._flags)
        return stamps.take(map(str, source_files.of_own_task(task)) if task and is_keyed else ())

    def _code_has_changed(self) -> bool:
        now = self._stamp_code()
        if None in now.values() or stamps.changed(self._code_stamps, now):
            return True
        return OWN_TASK_FLAG + own.code_digest(self._config.task) not in self._flags


def _config(executor: type, parameters: Mapping[str, Any]) -> Any:
    if issubclass(executor, step.Executor):
        return step.parse_config(executor.run, parameters)
    # The stock Transform and Trainer pass their `custom_config` on to the task.
    custom = json.loads(parameters.get("custom_config") or "null") or {}
    return TaskConfig(task=custom["task"]) if "task" in custom else None
