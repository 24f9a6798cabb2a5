"""The search and its spec, with a formula in place of the training."""

import math

import pytest

from components.tuning import search
from pipeline.scaffold import preflight
from schemas.artifacts.manifests import TrainingManifest, WarmStart
from schemas.artifacts.tuning import Tuning, changes
from schemas.errors import DivergedError, InputError
from schemas.spec.file import SpecFile
from tests import toy
from trainer import progress

RATES = {"train.learning_rate": {"low": "1e-6", "high": "1e-1"}}


def spec_of(space, train=None, **tune):
    values = {"name": "a", "task": "classify", "data": {"train": "a.csv"}, "train": train}
    spec, problems = SpecFile.from_values(values | {"tune": {"space": space, **tune}}).validate()
    assert not problems
    return spec


class Formula:
    """Its accuracy is best at a rate of 1e-4, and it diverges above 3e-2."""

    def __init__(self, dies_at=None):
        self.specs, self.steps, self.dies_at = [], 0, dies_at

    def __call__(self, spec):
        self.specs.append(spec)
        rate, curve = spec.train.learning_rate or 1e-4, []
        if len(self.specs) == self.dies_at:
            raise KeyboardInterrupt
        if rate > 3e-2:
            raise DivergedError("Training diverged.")
        for step in range(1, 5):
            self.steps += 1
            curve.append((step, step / 4 - abs(math.log10(rate) + 4) / 20))
            progress.report(progress.Advanced(step, 4, 0))
            progress.report(progress.Validated(step, "accuracy", curve[-1][1], True))
        best = curve[-1][1]
        return TrainingManifest(
            steps=4,
            planned_steps=4,
            best_step=4,
            examples=1,
            seconds=1,
            precision="float32",
            learning_rate=rate,
            validation={"accuracy": best, "log_loss": spec.train.batch_size - best},
            warm_start=WarmStart(),
            curves={"validation accuracy": curve, "validation log_loss": [(4, 1 - best)]},
        )


def test_a_search_closes_in_on_the_best_and_stops_poor_trials():
    spec, train = spec_of(RATES, {"learning_rate": "1e-2"}, trials=20), Formula()
    trials = search.search(spec, train, None)
    assert trials[0].settings == {"train.learning_rate": 1e-2}
    assert 5e-5 < search.winner(trials, spec).settings["train.learning_rate"] < 2e-4
    states = [own.state for own in trials]
    assert states.count("stopped") >= 3
    assert train.steps == 4 * states.count("finished") + states.count("stopped")
    patient = spec_of(RATES, trials=8, stop_early=False)
    assert "stopped" not in [own.state for own in search.search(patient, Formula(), None)]


def test_a_metric_that_is_better_when_lower_is_minimised():
    spec = spec_of({"train.learning_rate": [1e-2, 1e-4, 1e-6]}, {"monitor": "log_loss"})
    best = search.winner(search.search(spec, Formula(), None), spec)
    assert best.settings == {"train.learning_rate": 1e-4}


def test_a_killed_search_goes_on_as_if_it_had_not_been(tmp_path):
    def told(trials):
        return [(own.settings, own.state, own.curve) for own in trials]

    spec, again = spec_of(RATES, trials=9), Formula()
    with pytest.raises(KeyboardInterrupt):
        search.search(spec, Formula(dies_at=7), str(tmp_path))
    resumed = search.search(spec, again, str(tmp_path))
    assert len(again.specs) == 3
    assert told(resumed) == told(search.search(spec, Formula(), None))


def test_few_choices_are_each_tried_once_and_a_tie_goes_by_the_other_metrics():
    spec = spec_of({"train.batch_size": ["32", "8"], "model": {"pooling": ["mean", "cls"]}})
    trials = search.search(spec, train := Formula(), None)
    tried = sorted((own.train.batch_size, own.model.pooling) for own in train.specs)
    assert tried == [(8, "cls"), (8, "mean"), (32, "cls"), (32, "mean")]
    assert search.winner(trials, spec).settings["train.batch_size"] == 8


def test_a_range_of_a_whole_key_gives_whole_numbers_and_minutes_end_a_search():
    space = {"train.batch_size": {"low": 2, "high": 4}}
    trials = search.search(spec_of(space), Formula(), None)
    assert sorted(own.settings["train.batch_size"] for own in trials) == [2, 3, 4]
    assert len(search.search(spec_of(space, minutes=1e-9), Formula(), None)) == 1


def test_a_failed_trial_ends_the_search_only_if_all_fail():
    trials = search.search(spec_of({"train.learning_rate": [1, 1e-3]}), Formula(), None)
    assert [own.state for own in trials] == ["failed", "finished"]
    with pytest.raises(InputError, match=r"no trial finished.*diverged"):
        search.search(spec_of({"train.learning_rate": [1, 2]}), Formula(), None)


def test_the_winners_changes_keep_what_a_step_has_of_its_own():
    first = {"task": {"weights": {"a": 1}, "threshold": 0.5}, "model": {"dropout": None}}
    best = {"task": {"weights": {"b": 2}, "threshold": 0.5}, "model": {"dropout": 0.2}}
    stored = {"step": list(changes(first, best))}
    tuning = Tuning(metric="", rows=1, axes={}, trials=[], best=1, changes=stored)
    own = first | {"task": {"weights": {"a": 1}, "threshold": 0.9}, "gate": [1]}
    assert tuning.applied("step", own) == {
        "task": {"weights": {"b": 2}, "threshold": 0.9},
        "model": {"dropout": 0.2},
        "gate": [1],
    }


@pytest.mark.parametrize(
    ("space", "others", "message"),
    [
        ({"train.epoch": [1, 2]}, [], r'toy.yaml:\d+: tune.space.train.epoch: .*mean "epochs"'),
        ({"train.batch_size": [8, 0]}, [], "greater than or equal to 1"),
        ({"train.batch_size": [8]}, [], "2 to 100 choices"),
        ({"train.warmup": {"low": 1, "high": 0}}, [], "must be below"),
        ({"train.warmup": {"min": 0, "max": 1}}, [], 'unknown key "min"'),
        ({"data.eval": [0.1, 0.2]}, [], "name a key of train, model or task"),
        ({"task.multi_label": [True, False]}, [], "could not be compared"),
        ({"task.threshold": [0.4, 0.5]}, [], "changes only the export"),
        ({"train.monitor": ["auc", "accuracy"]}, [], "compared by"),
        ({"model.layers": [1, 5]}, [], "tune.space.model.layers: the encoder has only 2"),
        (RATES, ["data.validation=0"], "compares its trials on validation rows"),
        (RATES, ["train.learning_rate=0.1"], "--set: train.learning_rate: is tuned"),
        (RATES, ["train.seed=x"], "train.seed"),
    ],
)
def test_refused(tmp_path, space, others, message):
    path = toy.project(tmp_path, tune={"space": space})
    with pytest.raises(InputError, match=message):
        preflight.check(SpecFile(str(path), others))


def test_set_adds_a_key_to_the_space_or_takes_one_out(tmp_path):
    path = toy.project(tmp_path, tune={"space": RATES})
    overrides = ["tune.space.train.learning_rate=null", "tune.space.train.seed=[1, 2]"]
    spec = preflight.check(SpecFile(str(path), overrides)).spec
    assert (spec.tune.space, spec.train.seed) == ({"train.seed": [1, 2]}, 1)
