"""Regression learns labels far from zero, and a stored head keeps its answers on other data."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from pipeline.local.run import run_spec
from schemas.sections.model import Model
from schemas.sections.train import Train
from schemas.spec.file import SpecFile
from schemas.tasks import RegressOptions, TabularOptions
from tests import toy
from tests.trainer.stand_ins import GivenAnalysis, ask, on_rows, records_of, started, stored_encoder
from trainer.encoders import pretrained
from trainer.encoders.convert import hugging_face, tf1
from trainer.encoders.convert.portable import portable
from trainer.encoders.label_scaling import VARIABLES
from trainer.encoders.weights import read_weights
from trainer.io.exported import Exported
from trainer.layers.noise import Noise
from trainer.tasks.base import Context
from trainer.tasks.regress import Regress
from trainer.training.loop import Training
from trainer.training.step import Learner

WORDS = [word for words in toy.TOPICS.values() for word in words if word.isascii()][:10]
YEARS = dict(zip(WORDS, range(2015, 2025), strict=True))
TEXTS = [f"the {word} is here" for word in WORDS]
OTHER_DATA = [(2019.5, 2.87), (2019.5, 3.3), (1990.0, 40.0), (2020.0, 0.05), (3.0, 1.0)]
"""Means and standard deviations, for which the default scale is 1, 0.1, 0.01, 10 and 1."""


def regress(encoder, mean, deviation, kind=Regress, pooling=None, **options):
    given = GivenAnalysis({}, ("text", "label"), mean, deviation)
    context = Context(Model(max_length=16, pooling=pooling), given, encoder)
    return kind(RegressOptions(**options), context)


def scores(task):
    return ask(task, started(task), text=TEXTS)["score"]


def imported(encoder, folder):
    """Returns the encoder as the EncoderImport step hands it on."""
    encoder.save(str(folder))
    return pretrained.Pretrained.load(str(folder))


def plain_head(encoder):
    """Returns the head's raw outputs, which is what another library would answer."""
    task = regress(encoder, 0.0, 1.0)
    network, stored = task.network(), read_weights(encoder.weight_files)
    for name, variable in network.named_variables().items():
        variable.assign(stored[name])
    return ask(task, network, text=TEXTS)["score"]


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    """A whole run on the years 2015 to 2024, in bfloat16."""
    folder = tmp_path_factory.mktemp("years")
    model = {"encoder": stored_encoder(folder), "max_length": 16, "explain": False}
    train = {"epochs": 20, "learning_rate": 0.01, "precision": "bfloat16", "patience": 0}
    spec = toy.project(folder, task="regress", model=model, train=train)
    words = (
        next((word for word in row["text"].split() if word in YEARS), 0) for row in toy.rows(600)
    )
    rows = zip(toy.rows(600), words, strict=True)
    toy.write_csv(folder / "train.csv", ({**r, "label": YEARS[word]} for r, word in rows if word))
    return run_spec(SpecFile(str(spec)))


@pytest.fixture(scope="module")
def answered(years):
    return Exported(years.push.version).answer({"text": TEXTS})["score"]


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    """An export whose scale, 0.001, is only in its graph. Its labels were 1000, 2000 and 3000."""
    folder = tmp_path_factory.mktemp("first")
    shutil.unpack_archive(toy.ROOT / "tests/stored/regress-1.tar.xz", folder)
    return str(folder), Exported(str(folder)).answer({"text": TEXTS})["score"]


@pytest.fixture
def published(tmp_path):
    """A checkpoint with a head of one output, and no record of how Weft used it."""
    encoder = pretrained.find(stored_encoder(tmp_path))
    head = {"head/kernel": np.full((32, 1), 0.1, np.float32), "head/bias": np.float32([2.5])}
    path = str(tmp_path / "published.safetensors")
    pretrained.write_safetensors(path, read_weights(encoder.weight_files) | head)
    return replace(encoder, weight_files=[path])


def test_a_run_learns_years_in_bfloat16(years, answered):
    # Answering the mean has an error of 2.5, and the nearer of 2016 and 2024 one of 1.7.
    assert years.training.precision == "bfloat16"
    assert years.training.validation["mae"] < 0.4
    assert years.evaluation.metrics["mae"] < 0.4
    np.testing.assert_allclose(answered, list(YEARS.values()), atol=0.8)


def test_the_export_stores_its_centre_and_scale(years):
    stored = read_weights(pretrained.find(years.push.version).weight_files)
    centre, scale = (stored[name].item() for name in VARIABLES)
    assert (centre, scale) == (pytest.approx(2019.5, abs=0.5), 1)
    assert abs(stored["head/bias"].item()) < 5


@pytest.mark.parametrize(("mean", "deviation"), OTHER_DATA)
@pytest.mark.parametrize("scale", [None, 0.3])
def test_a_warm_start_keeps_the_answers_when_the_labels_have_changed(
    years, answered, tmp_path, mean, deviation, scale
):
    encoder = imported(pretrained.find(years.push.version), tmp_path)
    task = regress(encoder, mean, deviation, scale=scale)
    np.testing.assert_allclose(scores(task), answered, atol=2e-3)
    start = task.warm_start(task.network())
    assert (start.new, start.unused) == ([], [])


def test_a_subclass_with_its_own_forward_starts_at_the_mean_or_at_a_stored_head(
    years, answered, tmp_path
):
    class Own(Regress):
        def forward(self, network, batch, noise: Noise):
            return {"scaled": network(batch["input"], noise=noise)[:, 0]}

    blank = pretrained.find(stored_encoder(tmp_path))
    np.testing.assert_allclose(scores(regress(blank, 2019.5, 2.87, Own)), 2019.5, atol=1)
    trained = pretrained.find(years.push.version)
    np.testing.assert_allclose(scores(regress(trained, 1990, 40, Own)), answered, atol=2e-3)


@pytest.mark.parametrize("writer", [hugging_face, tf1])
def test_a_converted_export_answers_in_label_units(
    years, answered, first_release, tmp_path, writer
):
    for name, (source, expected) in {
        "new": (years.push.version, answered),
        "old": first_release,
    }.items():
        writer.write(portable(pretrained.find(source), source, None, False), str(tmp_path / name))
        converted = pretrained.find(str(tmp_path / name))
        np.testing.assert_allclose(plain_head(converted), expected, 1e-5)
        np.testing.assert_allclose(scores(regress(converted, 1990, 40)), expected, 1e-5)


def test_an_export_of_the_first_release_keeps_its_answers(first_release, tmp_path):
    folder, expected = first_release
    encoder = imported(pretrained.find(folder), tmp_path)
    assert encoder.usage.head_scale == pytest.approx(0.001)
    for mean, deviation in [(2000, 800), (2000, 80), (5000, 8000)]:
        np.testing.assert_allclose(scores(regress(encoder, mean, deviation)), expected, 1e-5)


def test_a_published_head_answers_as_published_unless_the_spec_gives_its_scale(published):
    expected = plain_head(published)
    for mean, deviation in [(2.5, 1.5), (50, 25)]:
        np.testing.assert_allclose(scores(regress(published, mean, deviation)), expected, 0, 1e-4)
    np.testing.assert_allclose(scores(regress(published, 10, 7, scale=0.2)), 5 * expected, 0, 1e-4)


@pytest.mark.parametrize(
    ("mean", "epochs", "is_kept"), [(4, 1, True), (2019.5, 0, True), (2019.5, 1, False)]
)
def test_training_replaces_a_head_that_is_far_from_the_labels(published, mean, epochs, is_kept):
    task = regress(published, mean, 2.87)
    learner = Learner(task, Train(epochs=epochs, precision="float32"))
    assert ("head/kernel" in learner.warm_start.loaded) == is_kept
    found = ask(task, learner.network, text=TEXTS)["score"]
    np.testing.assert_allclose(found, plain_head(published) if is_kept else mean, 0, 1e-3)


def test_tabular_learns_years_in_bfloat16(tmp_path):
    options = TabularOptions(numbers=["age"], targets=["year"])
    rows = [{"id": str(n), "age": float(n % 10), "year": 2024.0 - n % 10} for n in range(200)]
    task, train = on_rows(options, rows), Train(epochs=30, learning_rate=0.01, precision="bfloat16")
    records = records_of(task, rows, tmp_path)
    result = Training(Learner(task, train), train, records, records, str(tmp_path)).run()
    assert result.validation["mae"] < 0.3
