"""The Teacher component."""

import functools
import os
from collections.abc import Iterator, Sequence

import numpy as np
from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.base.task_source import TaskSource, load_export
from components.data.example_gen.component import describe
from components.data.record_gen import SPLITS
from components.versions import store
from components.versions.store import find_export
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError, Problem, listing
from schemas.records import TAUGHT, TAUGHT_WEIGHT
from schemas.roles import Role
from schemas.sections.data import UNLABELLED
from schemas.steps.data import TeacherConfig
from trainer.io import record_io
from trainer.io.exported import batches
from trainer.tasks.base import Task
from trainer.tasks.protocols import HasYardstick, implements

_KEY = ("train", "teacher")


def _find(model: str) -> tuple[str, ExportManifest]:
    try:
        return find_export(model)
    except InputError as error:
        raise InputError(*(Problem(str(item), key=_KEY) for item in error.problems)) from None


def answer_columns(task: Task, teacher: ExportManifest) -> list[int]:
    """Returns the index of each of the student's labels among the teacher's."""
    ours, theirs = (own.get("label", []) for own in (task.vocabularies, teacher.vocabularies))
    inputs = {role.name for role in task.inputs}
    yardstick = task.yardstick if implements(task, HasYardstick) else {}
    if task.options.imitated not in teacher.outputs or yardstick != teacher.yardstick:
        reason = f"gives another kind of answer ({listing(teacher.outputs)})"
    elif lacking := [role.name for role in teacher.inputs if role.name not in inputs]:
        reason = f"reads {listing(lacking)}, which these rows lack"
    elif lacking := sorted(set(ours) - set(theirs)):
        reason = f"does not know the labels {listing(lacking)}"
    else:
        return [theirs.index(label) for label in ours] or [0]
    raise InputError(Problem(f"{reason}. Name a model that was trained on such rows.", key=_KEY))


def teach_shard(
    piece: tuple[str, str], source: TaskSource, teacher: str, columns: Sequence[int], artefact: str
) -> None:
    (split, path), task, export = piece, source.load(), load_export(teacher)
    is_unlabelled, inputs = split == UNLABELLED, [role.name for role in task.inputs]
    blanks = {**_blanks(task.roles), "weight": 0.0} if is_unlabelled else {}

    def examples() -> Iterator[bytes]:
        for rows in batches(record_io.read_rows(path)):
            if lacking := [name for name in inputs if name not in rows[0]]:
                message = f"has no column for {listing(lacking)}, as data.train has. Add it."
                raise InputError(Problem(message, key=("data", UNLABELLED)))
            answers = export.answer({name: [row[name] for row in rows] for name in inputs})
            taught = np.reshape(answers[task.options.imitated or ""], [len(rows), -1])[:, columns]
            for row, own in zip(rows, taught, strict=True):
                added = {TAUGHT: own, TAUGHT_WEIGHT: row.get("weight", 1.0)}
                yield record_io.serialise(row | blanks | added)

    name = os.path.basename(path)  # no two tables have a shard of one name
    record_io.write_shard(artefact, "train" if is_unlabelled else split, name, examples())


def _blanks(roles: Sequence[Role]) -> dict[str, str | float]:
    return {r.name: 0.0 if r.is_number else "" for r in roles if not (r.served or r.kind == "id")}


class Driver(step.Driver):
    def fingerprint(self, config: TeacherConfig, **inputs: types.Artifact) -> str:
        return store.model_digest(_find(config.teacher)[0])


class Executor(step.Executor):
    def run(
        self,
        config: TeacherConfig,
        examples: types.Artifact,
        transform_graph: types.Artifact,
        taught: types.Artifact,
        encoder: types.Artifact | None = None,
    ) -> None:
        source = TaskSource.of(config, transform_graph, encoder)
        folder, manifest = _find(config.teacher)
        columns = answer_columns(source.load(), manifest)
        pieces = [
            (split, path)
            for split in (*SPLITS, UNLABELLED)
            for path in record_io.list_shards(record_io.split_folder(examples.uri, split))
        ]
        teach = functools.partial(
            teach_shard, source=source, teacher=folder, columns=columns, artefact=taught.uri
        )
        self.jobs.map(teach, pieces, taught.uri)
        describe(taught, [split for split in SPLITS if split in dict(pieces)])


class Teacher(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={
        "examples": standard_artifacts.Examples,
        "transform_graph": standard_artifacts.TransformGraph,
        "encoder": standard_artifacts.Model,
    },
    optional=["encoder"],
    outputs={"taught": standard_artifacts.Examples},
):
    """Adds a pushed model's answers to the rows, and adds the unlabelled rows to training."""
