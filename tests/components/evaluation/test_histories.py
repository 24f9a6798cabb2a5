"""Random histories of a project, through the real gate and the real folder of versions.

No model is trained. A simulated one knows some topics, answers a row of those rightly with the
chance `skill`, and always answers its own training rows rightly. So the test knows each model's
true quality, which the gate can only estimate.
"""

import dataclasses
import itertools
import random
import re
import shutil
import types
from pathlib import Path

import numpy as np
import pytest

from components.evaluation.gate.bootstrap import Sample
from components.evaluation.gate.decision import Evidence, decide
from components.evaluation.gate.per_label import LabelAnswers
from components.evaluation.gate.rules import Gate
from components.evaluation.scorer.baseline import find_baseline
from components.evaluation.scorer.renames import RenamedExport, find_renames, retired_labels
from components.versions import publishing, store
from schemas.artifacts.manifests import ExportManifest
from schemas.artifacts.results import Profile, ScoresManifest
from schemas.errors import InputError
from schemas.sections.gate import Rule
from tests import fake_versions
from tests.components.evaluation.answers import outputs
from trainer.io import storage
from trainer.metrics.classification import ClassificationMetrics

METRICS = ClassificationMetrics(["accuracy"])
GATES = [
    [],
    [Rule(metric="accuracy", max_drop=0.05)],
    [Rule(metric="accuracy", beats_trivial=True)],
    [Rule(metric="accuracy", max_drop=0.1, confidence=0.95)],
]
GAIN = [Rule(metric="accuracy", min_gain=0.01)]
ENOUGH = 400


@dataclasses.dataclass(frozen=True)
class Model:
    weights: int
    skill: float
    names: dict[str, str]
    """The label of each topic that it knows."""
    memorised: int = 0
    """How many of the eval rows it was trained on."""
    scale: float = 1.0
    """Stands for the order of its outputs. Equal weights in another order answer differently."""

    def answer(self, topics, seed):
        draw, known = random.Random(f"{self.weights} {seed}"), list(self.names)

        def topic_for(number, topic):
            is_right = draw.random() < self.skill or number < self.memorised
            return topic if is_right and topic in known else draw.choice(sorted({*known} - {topic}))

        answered = [self.names[topic_for(*row)] for row in enumerate(topics)]
        return outputs(answered, sorted(self.names.values()))


class Project:
    def __init__(self, folder, seed):
        self.folder, self.base, self.draw = folder, folder / "serving", random.Random(seed)
        self.numbers, self.retired = itertools.count(1), []
        self.names = {topic: topic for topic in "abcdef"}
        self.pushed, self.lost = {}, {}

    @property
    def served(self):
        return self.pushed[int(Path(store.in_service(str(self.base))).name)]

    def model(self, skill, names=None, memorised=0):
        return Model(next(self.numbers), skill, dict(names or self.names), memorised)

    def run(self, model, rows=ENOUGH, rules=None):
        """Does what the Scorers, the Evaluator and the Pusher do. Returns what became of it."""
        seed, labels = next(self.numbers), sorted(model.names.values())
        layout = {
            "relabel": {
                topic: name for topic, name in (self.lost | model.names).items() if topic != name
            }
        }
        described = {"labels": labels, "scale": model.scale, "layout": layout}
        export = fake_versions.export(self.folder / str(seed), model.weights, **described)
        # Eval rows come from the same files as the training rows, so they lack a lost label too.
        topics = self.draw.choices(list(model.names), k=rows)
        truth = [model.names[topic] for topic in topics]
        ours = METRICS.examine(truth, model.answer(topics, seed), labels)
        baseline, theirs = find_baseline(str(self.base), export), None
        scores = ScoresManifest(is_scored=bool(baseline), baseline=baseline)
        if baseline:
            then, now = (
                storage.read_manifest(f, ExportManifest) for f in (baseline.folder, export)
            )
            earlier = dataclasses.replace(self.pushed[int(Path(baseline.folder).name)], memorised=0)
            loaded = types.SimpleNamespace(
                manifest=then, answer=lambda *_: earlier.answer(topics, seed)
            )
            scores.renames = find_renames(then, now, retired_labels(self.retired, now))
            renamed = RenamedExport(loaded, scores.renames)
            known = renamed.manifest.vocabularies["label"]
            theirs = METRICS.examine(truth, renamed.answer({}), known)
            scores.vocabularies = {
                "label": [name for name in known if scores.renames.get(name) != ""]
            }
        answers = LabelAnswers.of(truth, ours.answered, theirs and theirs.answered)
        sample = Sample(METRICS, ours.observations, theirs and theirs.observations, answers)
        profile = {"label": dict.fromkeys(labels, 100)}
        evidence = Evidence(
            Gate(sample, {}, {"accuracy": "higher"}, {}, baseline and baseline.name),
            candidate=ScoresManifest(vocabularies={"label": labels}),
            baseline=scores,
            release=baseline and store.read_release(baseline.folder),
            profile=Profile(splits={"train": profile}, shared_rows=model.memorised),
            train_rows=100 * len(labels),
            held_out=0.1,
            is_seen=np.arange(rows) < model.memorised,
            labels=truth,
        )
        checks, warnings, _ = decide(evidence, self.draw.choice(GATES) if rules is None else rules)
        stored = {"profile": profile, "rows": {"train": evidence.train_rows}, "checks": checks}
        spec = {"data": {"train": [], "eval": 0.1}}
        result = fake_versions.push(export, self.base, spec=spec, **stored)
        if result.is_new:
            self.pushed[int(Path(result.version).name)] = model
        shutil.rmtree(export)  # as `weft clean --all` does: a later run exports anew
        return types.SimpleNamespace(
            is_new=result.is_new,
            refusal=fake_versions.refusal(result),
            warnings="\n".join(warnings),
            looked_worse=theirs and sum(ours.correct) < sum(theirs.correct),
        )

    def insist(self, model, rows=ENOUGH):
        """A sound model gets into service, if need be on fresh eval rows, and as many as asked."""
        for _ in range(4):
            if (result := self.run(model, rows)).is_new:
                assert self.served == model
                self.names = dict(model.names)
                return result
            asked = re.search(r"about ([\d,]+) rows", result.refusal)
            rows = max(int(asked[1].replace(",", "")) if asked else 0, ENOUGH)
        pytest.fail(result.refusal)

    def refuse(self, model, **settings):
        served, result = self.served, self.run(model, **settings)
        assert result.refusal, result
        assert self.served == served


def equal_or_better(project):
    skill = min(project.served.skill + project.draw.choice([0, 0.02]), 0.97)
    project.insist(project.model(skill), project.draw.choice([5, 20, ENOUGH]))


def far_worse(project):
    project.refuse(
        project.model(project.served.skill - 0.4), rows=project.draw.choice([60, ENOUGH])
    )


def far_worse_on_few_rows(project):
    """By luck it may answer no fewer rows rightly. Nothing can tell then, and the run says so."""
    result = project.run(project.model(0.1), rows=project.draw.randint(1, 12))
    assert "With only" in result.warnings
    if result.is_new:
        assert not result.looked_worse
        roll_back(project)


def memoriser(project):
    project.refuse(project.model(0.4, memorised=project.draw.choice([ENOUGH, 360, 390])))


def sound_with_some_overlap(project):
    project.insist(project.model(project.served.skill, memorised=40))


def renamed(project):
    first, second = project.draw.sample(sorted(project.names), 2)
    swap = {first: project.names[second], second: project.names[first]}
    names = project.names | project.draw.choice([swap, {first: f"name{next(project.numbers)}"}])
    same = dataclasses.replace(project.served, names=names, memorised=0, scale=-1.0)
    project.refuse(same, rules=GAIN)
    project.refuse(project.model(project.served.skill - 0.3, names))
    assert "Drift" not in project.insist(project.model(same.skill, names)).warnings


def new_labels(project):
    names = project.names | {own: own for own in (f"new{next(project.numbers)}" for _ in range(6))}
    # Over all rows this is a gain, since the version in service fails every new one.
    project.refuse(project.model(project.served.skill - 0.3, names), rules=GAIN)
    project.insist(project.model(project.served.skill, dict(list(names.items())[:-5]), 10))


def lost_label(project):
    if len(project.names) > 4:
        *kept, (topic, name) = project.names.items()
        project.lost[topic] = name  # Its line in `data.relabel` stays.
        model = project.model(min(project.served.skill + 0.01, 0.97), dict(kept))
        project.refuse(model)
        project.retired.append(name)
        project.insist(model)


def same_again(project):
    served = project.served
    assert not project.run(served).is_new
    assert project.served == served


def roll_back(project):
    withdrawn = project.served
    if project.draw.random() < 0.5:
        (project.base / str(max(store.folders(str(project.base))) + 1)).mkdir()
    try:
        folder, number = publishing.roll_back(str(project.base), None)
    except InputError:
        assert withdrawn == project.pushed[1]
        return
    project.pushed[int(Path(folder).name)] = project.pushed[number]
    project.names, project.retired = dict(project.served.names), []
    project.refuse(withdrawn)


EVENTS = [
    equal_or_better,
    far_worse,
    far_worse_on_few_rows,
    memoriser,
    sound_with_some_overlap,
    renamed,
    new_labels,
    lost_label,
    same_again,
    roll_back,
]


@pytest.mark.parametrize("seed", range(8))
def test_a_far_worse_model_never_stays_in_service_and_a_sound_one_gets_there(tmp_path, seed):
    project = Project(tmp_path, seed)
    project.insist(project.model(0.85))
    for event in project.draw.sample(EVENTS * 2, 2 * len(EVENTS)):
        event(project)
        assert project.served.skill >= 0.85, event.__name__
