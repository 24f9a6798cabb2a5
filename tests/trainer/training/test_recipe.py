"""`classify`'s recipe, from records to calibrated answers, on a small stored encoder."""

from dataclasses import replace

import numpy as np
import pytest

from schemas.artifacts.manifests import RecordsManifest, TrainingManifest
from schemas.errors import InputError
from schemas.sections.model import Model
from schemas.sections.train import Train
from schemas.spec import yaml_tree
from schemas.spec.file import SpecFile
from schemas.steps import recipe as of_spec
from schemas.steps.training import Recipe, TrainerConfig
from schemas.tasks import ClassifyOptions
from tests import toy
from tests.trainer.stand_ins import GivenAnalysis, ask, records_of, stored_encoder
from trainer.encoders import pretrained
from trainer.export.calibrating import calibrate
from trainer.io import storage
from trainer.io.held_out import read_held_out
from trainer.tasks.base import Context, task_class
from trainer.training import checkpoints, recipe
from trainer.training.job import Job

OPEN = Recipe(chooses_epochs=True, fits_head=True, may_cross_validate=True)
ROWS = [
    {"id": str(n), "text": f"{toy.FILLER[n % 7]} {word} {word} {toy.FILLER[n]}", "label": label}
    for label, words in toy.TOPICS.items()
    for word in words[:2]
    for n in range(10)
]


def spec_of(*overrides):
    file = SpecFile.from_values({"name": "a", "task": "classify", "data": {"train": "a.csv"}})
    for override in overrides:
        key, text = override.split("=")
        file.set(key, yaml_tree.parse(text, "")[0])
    spec, problems = file.validate()
    return spec, [str(p) for p in problems or of_spec.misfits(spec)]


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ([], OPEN),
        (["train.learning_rate=1e-5"], OPEN),
        (["train.epochs=2"], Recipe()),
        (["train.steps=9"], Recipe()),
        (["train.epochs=0", "train.fit_head=true"], Recipe()),
        (["train.teacher=./t"], Recipe()),
        (["task=regress"], Recipe()),
        (
            ["train.epochs=2", "train.fit_head=true"],
            Recipe(fits_head=True, may_cross_validate=True),
        ),
        (["train.epochs=2", "train.folds=3"], Recipe(may_cross_validate=True)),
        (["train.folds=0"], Recipe(chooses_epochs=True, fits_head=True)),
    ],
)
def test_the_keys_of_the_spec_decide(overrides, expected):
    spec, problems = spec_of(*overrides)
    assert (of_spec.recipe_of(spec), problems) == (expected, [])
    assert type(spec).model_validate_json(spec.model_dump_json()) == spec


def test_only_the_open_recipe_goes_without_validation_rows():
    keys = ["train.seed=1", "data.validation=0.1", "train.epochs=3", "train.patience=1"]
    assert [of_spec.least_to_validate(spec_of(key)[0]) for key in keys] == [5000, 0, 0, 0]
    searched, _ = spec_of("tune.space.train.epochs=[2, 4]")
    assert (of_spec.least_to_validate(searched), of_spec.recipe_of(searched).fits_head) == (0, True)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["task.abstain=97%"], "For 97%, that is 0.97"),
        (["task.abstain=0.9", "task.multi_label=true"], "is for one label a row"),
        (["task.abstain=0.9", "train.epochs=1", "data.validation=0"], "data.validation is 0"),
        (["task.threshold=auto"], "need `multi_label: true`"),
        (["task=regress", "train.folds=5"], "is for `classify`"),
        (["train.folds=1"], "no rows to train on"),
    ],
)
def test_a_key_that_cannot_be_honoured_is_refused(overrides, message):
    [problem] = spec_of(*overrides)[1]
    assert message in problem


@pytest.mark.parametrize(
    ("rows", "validation_rows", "expected"),
    [
        (770, 20, (5, 1, 3)),
        (200, 0, (5, 1, 5)),
        (770, 500, (5, 1, 0)),
        (6, 0, (20, 1, 0)),
        (99_999, 0, (3, None, 0)),
    ],
)
def test_the_plan_follows_the_number_of_rows(rows, validation_rows, expected):
    plan = recipe.plan(OPEN, Train(epochs="auto"), rows, validation_rows, rate=2)
    assert (plan.train.epochs, plan.train.learning_rate, plan.folds) == expected


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (["card_arrival", "BookTable", "alarm/set"], ["card arrival", "book table", "alarm set"]),
        (["0", "1"], None),
        (["LABEL_0", "LABEL_1", "LABEL_2"], None),
    ],
)
def test_only_names_that_are_words_can_become_rows(labels, words):
    spelled = list(map(recipe.as_words, labels))
    assert (spelled if recipe.are_words(spelled) else None) == words


def test_names_that_lie_near_the_rows_of_other_labels_are_not_used():
    truth = np.eye(3)[np.arange(12) % 3]
    assert recipe.names_fit(np.eye(3), truth + 0.1, truth)
    assert not recipe.names_fit(np.eye(3)[[1, 2, 0]], truth + np.arange(3) / 10, truth)


class Run:
    """Trains without a pipeline, at a rate that leaves all learning to the head's fit."""

    def __init__(self, folder, rows, **options):
        self.folder, self.options = folder, options
        self.encoder = pretrained.find(stored_encoder(folder))
        self.labels = dict.fromkeys(sorted({n for row in rows for n in row["label"].split()}), 1)
        task = self.task()
        records_of(task, rows, folder)
        storage.write_manifest(str(folder), RecordsManifest(rows={"train": len(rows)}, warnings=[]))
        train = Train(epochs=1, folds=3, learning_rate=1e-6, precision="float32")
        chosen = Recipe(fits_head=True, may_cross_validate=True)
        config = TrainerConfig(task=task.options, train=train, recipe=chosen)
        self.job = Job(config, str(folder), "", str(folder / "encoder"), str(folder / "run"))
        self.job.run(task)

    def task(self, **more):
        options = ClassifyOptions(**self.options, **more)
        analysis = GivenAnalysis({"label": self.labels}, ("text", "label"))
        return task_class(options)(
            options, Context(Model(), analysis, self.encoder, fits_head=True)
        )

    def calibrated(self, **more):
        task = self.task(**more)
        network = task.network()
        checkpoints.restore(checkpoints.best_checkpoint(self.job.folder), network.named_variables())
        calibrate(task, network, self.job.folder, self.job.records)
        return task, lambda *texts: ask(task, network, text=list(texts))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run(tmp_path_factory.mktemp("recipe"), ROWS)


def test_a_fitted_head_answers_new_rows_with_calibrated_probabilities_and_raw_logits(run):
    task, answer = run.calibrated()
    found, temperature = answer("cat cat", "rice rice", "saw saw"), task.calibration.temperature
    assert found["label"].tolist() == [b"animal", b"food", b"tool"]
    assert (task.calibration.source, task.calibration.rows) == ("out-of-fold", len(ROWS))
    assert temperature < 0.9
    odds = np.exp(found["logits"] / temperature)
    np.testing.assert_allclose(found["probabilities"], odds / odds.sum(1, keepdims=True), 1e-4)
    assert found["confidence"].tolist() == found["probabilities"].max(1).tolist()
    assert "abstained" not in found
    assert task.as_encoder().usage.temperature == temperature
    said = storage.read_manifest(run.job.folder, TrainingManifest).recipe
    assert said.startswith("for 60 rows: head fitted to frozen vectors (mean pooling)")


def test_strangers_are_declined_with_or_without_examples_of_them(run):
    def abstained(**keys):
        task, answer = run.calibrated(abstain={"precision": 0.8, **keys})
        assert task.calibration.abstention.is_met
        # Without the threshold on confidence, only the other reasons to abstain are left.
        task.calibration.abstention.threshold = 0
        return answer("the cat cat the", "the saw saw the", "plum " * 12)["abstained"].tolist()

    assert abstained() == [False, False, True]
    assert abstained(novelty=0) == [False, False, False]
    assert abstained(label="tool") == [False, True, True]
    with pytest.raises(InputError, match=r'task\.abstain\.label: .*Did you mean "tool"'):
        run.task(abstain={"precision": 0.8, "label": "tools"})


def test_a_threshold_without_held_out_rows_is_an_error_that_names_the_remedy(run, tmp_path):
    task = run.task(abstain={"precision": 0.8, "novelty": 0})
    with pytest.raises(InputError, match=r"task\.abstain: .*set train\.folds"):
        calibrate(task, task.network(), str(tmp_path), run.job.records)


@pytest.mark.slow
def test_no_fold_learns_from_its_own_rows_nor_from_their_copies(tmp_path):
    draw = np.random.default_rng(0)
    rows = [row | {"label": str(draw.integers(2))} for row in toy.rows(30)] * 3
    observations = read_held_out(Run(tmp_path, rows).job.folder).observations
    assert len(observations) == 90
    assert (observations[:, 1:].argmax(1) == observations[:, 0]).mean() < 0.75


@pytest.mark.slow
def test_the_folds_leave_no_trace_in_the_final_weights(run, tmp_path):
    def weights(folds):
        train = Train(epochs=1, folds=folds, learning_rate=1e-2, precision="float32")
        config = run.job.config.model_copy(update={"train": train})
        job = replace(run.job, config=config, folder=str(tmp_path / str(folds)))
        job.run(run.task())
        prefix = checkpoints.best_checkpoint(job.folder)
        with open(f"{prefix}.data-00000-of-00001", "rb") as file:
            return file.read()

    assert weights(2) == weights(0)


@pytest.mark.slow
def test_several_labels_get_a_fitted_head_and_a_threshold_each(tmp_path):
    rows = [row | {"label": row["label"] + "\nred" * ("red" in row["text"])} for row in ROWS]
    task, answer = Run(tmp_path, rows, multi_label=True).calibrated(threshold="auto")
    assert list(task.calibration.thresholds) == ["animal", "food", "red", "tool"]
    assert answer("red cat cat red", "my saw saw a")["label"].tolist() == [b"animal,red", b"tool"]
    task.calibration.thresholds["tool"] = 1.1
    assert answer("my saw saw a")["label"].tolist() == [b""]
