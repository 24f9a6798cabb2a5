"""Scores two exports on the same eval rows, as the gate scores a candidate and its baseline."""

import os
from collections.abc import Iterator, Mapping

import numpy as np
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.types import standard_artifacts

from components.base.direct import artifact_at
from components.base.runners import beam_options
from components.base.task_source import TaskSource
from components.data import overlap
from components.evaluation.gate.bootstrap import Sample
from components.evaluation.scorer import component as scorer
from components.evaluation.scorer.baseline import obstacle
from components.evaluation.scorer.units import Unit, read_pairs, unit_shards
from components.versions.eval_sets import eval_set
from schemas.artifacts.comparison import Contender, Flip, ModelComparison, PairedMetric
from schemas.artifacts.manifests import ExamplesManifest, ExportManifest
from schemas.artifacts.results import ScoresManifest
from schemas.errors import InputError, Problem, counted, listing
from schemas.sections.data import FileLayout
from schemas.spec.root import Spec
from schemas.steps.release import ScorerConfig
from trainer.io import record_io, storage
from trainer.io.folders import make as make_folder

Pair = tuple[Unit, Unit]


class PairedScoring:
    """Call `score` for both models, and then `compare`.

    Args:
        spec: Gives the metrics, and the names under which labels are read.
        folders: The outputs of the spec's data steps, by name.
        scratch: A folder for the scores.
        first: The model that changes are measured from.
        second: The other model.

    Raises:
        InputError: If the models do not suit the spec, or their metrics have different scales.
    """

    def __init__(
        self,
        spec: Spec,
        folders: Mapping[str, str],
        scratch: str,
        first: Contender,
        second: Contender,
    ) -> None:
        self._spec, self._scratch, self._models = spec, scratch, (first, second)
        self._inputs = {n: artifact_at(standard_artifacts.Examples, f) for n, f in folders.items()}
        self._config = ScorerConfig(
            task=spec.task,
            model=spec.model,
            extra_metrics=spec.extra_metrics,
            depth=spec.evaluate.depth,
            retired=spec.data.retired,
        )
        graph, encoder = self._inputs["transform_graph"], self._inputs.get("encoder")
        self._task = TaskSource.of(self._config, graph, encoder).load()
        self._examples = storage.read_manifest(folders["examples"], ExamplesManifest)
        self._scores: list[tuple[str, ScoresManifest]] = []
        self._today = self._describe_today()
        for model in self._models:
            if reason := obstacle(model.folder, self._today):
                message = f"{model.name} {reason}, so it cannot be scored under this spec."
                raise InputError(Problem(message))

    def _describe_today(self) -> str:
        """Writes the manifest that an export of the spec would have, and returns its folder."""
        spec, task, folder = self._spec, self._task, os.path.join(self._scratch, "today")
        second = storage.read_manifest(self._models[1].folder, ExportManifest)
        layout = FileLayout(**spec.data.model_dump(include=set(FileLayout.model_fields)))
        today = {"task": spec.task, "inputs": task.inputs, "vocabularies": task.vocabularies}
        today |= {"layout": layout, "yardstick": getattr(task, "yardstick", {})}
        storage.write_manifest(folder, second.model_copy(update=today))
        return folder

    def score(self, model: Contender) -> None:
        """Asks one of the models about the eval rows."""
        folder = os.path.join(self._scratch, str(len(self._scores)))
        make_folder(folder)
        scores = artifact_at(standard_artifacts.InferenceResult, folder)
        context = BaseBeamExecutor.Context(beam_options(self._spec.runtime.beam_options))
        manifest = scorer.Executor(context).score(
            self._config, model.folder, scores=scores, candidate=self._today, **self._inputs
        )
        self._scores.append((folder, manifest))

    def compare(self) -> ModelComparison:
        """Returns the metrics with paired intervals, on the rows that neither was trained on."""
        (first, manifest), (second, _) = self._scores
        shards = zip(unit_shards(first), unit_shards(second), strict=True)
        pairs = [(a, b) for shard in shards for a, b in read_pairs(*shard) if b]
        noun = "query" if (manifest.unit or self._examples.unit) == "queries" else "row"
        pairs, notes = self._unseen(pairs, noun)
        before, after = (np.stack([pair[side].observation for pair in pairs]) for side in (0, 1))
        sample = Sample(self._task.metrics, after, before)
        metrics: dict[str, PairedMetric] = {}
        for name, better in self._task.directions.items():
            is_slow = name in sample.metrics.slow and bool(metrics)
            found = sample.compare(name, None) if is_slow else sample.compare(name)
            metrics[name] = PairedMetric(
                first=found.baseline,
                second=found.candidate.value,
                change=found.change,
                better=better,
            )
        return ModelComparison(
            first=self._models[0],
            second=self._models[1],
            rows=len(pairs),
            unit=noun,
            metrics=metrics,
            fixed=flips(pairs, is_right_now=True),
            broken=flips(pairs, is_right_now=False),
            notes=[*manifest.notes, *notes, *self._label_notes()],
        )

    def _unseen(self, pairs: list[Pair], noun: str) -> tuple[list[Pair], list[str]]:
        """Leaves out the rows that either model has learned from, which would flatter it."""
        spec, roles, notes = self._spec, self._spec.task.chosen_roles, []
        asked = {digest for unit, _ in pairs for digest in unit.digests}
        today = eval_set(spec.model_dump(mode="json"), self._examples.files, self._examples.rows)
        seen: set[int] = set()
        for model in self._models:
            is_same_split = eval_set(model.spec, model.data, self._examples.rows) == today
            # In a table of few combinations, equal inputs are different rows.
            if model.examples and not overlap.is_table(roles):
                seen |= asked.intersection(self._learned(model.examples))
            elif not is_same_split:
                notes.append(
                    f"{model.name.capitalize()} had other eval data, and may have been trained on "
                    "some of these rows. That could not be checked."
                )
        kept = [pair for pair in pairs if seen.isdisjoint(pair[0].digests)]
        if not kept:
            message = "one of the models was trained on every eval row. Give it a file of new rows."
            raise InputError(Problem(message, key=("data", "eval")))
        if left_out := len(pairs) - len(kept):
            notes.append(f"Left out: {counted(left_out, noun)} that a model was trained on.")
        return kept, notes

    def _learned(self, examples: str) -> Iterator[int]:
        roles = self._spec.task.chosen_roles
        for split in ("train", "validation"):
            for path in record_io.list_shards(record_io.split_folder(examples, split)):
                for row in record_io.read_rows(path):
                    if row.get("label") != "" or not any(role.may_be_empty for role in roles):
                        yield from overlap.row_digests(row, roles)

    def _label_notes(self) -> Iterator[str]:
        labels = set(self._task.vocabularies.get("label", []))
        for model, (_, scores) in zip(self._models, self._scores, strict=True):
            if lacking := sorted(labels.difference(scores.vocabularies.get("label", []))):
                yield f"{model.name.capitalize()} cannot answer: {listing(lacking)}."


def flips(pairs: list[Pair], is_right_now: bool) -> list[Flip]:
    """Returns the rows that changed to right or to wrong, those that moved most first."""
    changed = [
        (before, after)
        for before, after in pairs
        if after.correct == is_right_now and before.correct == (not is_right_now)
    ]
    return [
        Flip(id=a.id, inputs=a.inputs, expected=a.expected, first=a.answered, second=b.answered)
        for a, b in sorted(changed, key=lambda pair: -abs(pair[0].merit - pair[1].merit))
    ]
