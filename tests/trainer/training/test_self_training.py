"""`domain_adapt`'s guesses, and the trainings around them."""

import numpy as np
import pytest
import tensorflow as tf
from pydantic import ValidationError

from schemas.artifacts.manifests import RecordsManifest, TrainingManifest
from schemas.errors import RunError
from schemas.sections.runtime import Hardware
from schemas.sections.train import Train
from schemas.steps.training import TrainerConfig
from schemas.tasks import DomainAdaptOptions
from tests import toy
from tests.trainer.stand_ins import of_case, records_of
from trainer import progress
from trainer.io import storage
from trainer.training import checkpoints, pseudo_labels
from trainer.training.job import Job


def new_domain(shares, leaning, noise, are_words_telling=True):
    """Returns true labels, and `guess`'s arguments. The two domains share no word."""
    draw, count = np.random.default_rng(0), len(shares)
    truth, known = draw.choice(count, 600, p=shares), np.arange(60) % count
    topics = truth if are_words_telling else draw.permutation(truth)
    texts = [[label] * 2 for label in known]
    texts += [100 + 20 * topic + draw.integers(30, size=8) for topic in topics]
    marks = pseudo_labels.ngrams(texts, count)
    logits = 3 * np.eye(count)[truth] + draw.normal(leaning, noise, (600, count))
    return truth, (logits, marks[60:], marks[:60], known)


def test_ngrams_are_the_tokens_and_pairs_that_two_rows_share():
    marks = pseudo_labels.ngrams([[0, 1, 1], [1, 0], [0, 1, 7], []], 2).toarray()
    assert sorted(marks.T.tolist()) == [[1, 0, 1, 0], [1, 1, 1, 0], [1, 1, 1, 0]]


@pytest.mark.parametrize("leaning", [[2, 0], [2, 0, 0, -1]])
def test_the_new_domains_words_correct_a_leaning_classifier(leaning):
    truth, given = new_domain([1 / len(leaning)] * len(leaning), leaning, 2)
    found = pseudo_labels.guess(*given)
    is_right = found.labels == truth
    assert is_right.mean() > np.mean(given[0].argmax(1) == truth) + 0.15
    assert found.is_trusted.mean() == pytest.approx(0.8, abs=0.01)
    assert is_right[found.is_trusted].mean() > is_right.mean()


@pytest.mark.parametrize("shares", [[0.95, 0.05], [0.5, 0.5, 0], [1 / 8] * 8])
def test_a_good_classifier_is_not_spoilt_by_idle_words_or_other_shares(shares):
    truth, given = new_domain(shares, 0, 0.6, are_words_telling=False)
    assert np.mean(pseudo_labels.guess(*given).labels == truth) > 0.98


def test_known_shares_are_kept():
    shares = np.array([0.6, 0.3, 0.1])
    _, given = new_domain(shares, [0, 0, 5], 2)
    counts = np.bincount(pseudo_labels.guess(*given, shares).labels)
    np.testing.assert_allclose(counts / 600, shares, atol=0.02)


def test_same_shares_is_refused_beside_a_domain_loss():
    with pytest.raises(ValidationError, match="is for self-training"):
        DomainAdaptOptions(alpha=0.1, same_shares=True)


def trained(folder, seed=1, saves=None, **options):
    """Trains with 60 labelled rows of a, and 60 and 5 unlabelled rows of b and c."""
    folder.mkdir(exist_ok=True)
    task, _ = of_case("domain_adapt", folder, **options)
    rows = [row | {"domain": "a"} for row in toy.rows(60)]
    rows += [row | {"domain": "b", "label": ""} for row in toy.rows(60, seed)]
    rows += [row | {"domain": "c", "label": ""} for row in toy.rows(5)]
    records_of(task, [row | {"text_pair": "a"} for row in rows], folder)
    storage.write_manifest(str(folder), RecordsManifest(rows={"train": len(rows)}, warnings=[]))
    config = TrainerConfig(
        task=task.options,
        train=Train(epochs=2, batch_size=20, precision="float32"),
        hardware=Hardware(checkpoint_seconds=1e-9) if saves else Hardware(),
        checkpoints=saves,
    )
    Job(config, str(folder), "", None, str(folder / "run")).run(task)
    weights = tf.train.load_variable(checkpoints.best_checkpoint(folder / "run"), "head/kernel")
    return storage.read_manifest(str(folder / "run"), TrainingManifest), weights


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("adapted"))


def test_it_learns_from_guesses_and_says_which_rows_it_left_out(adapted):
    manifest, _ = adapted
    assert "6 steps on those, then self-training with guessed labels for 48 of" in manifest.recipe
    assert manifest.examples == 60 + 48
    [warning] = manifest.warnings
    assert "5 unlabelled rows of the domain c" in warning


@pytest.mark.slow
def test_only_with_alpha_0_do_the_unlabelled_rows_change_nothing(adapted, tmp_path):
    (manifest, first), (_, second) = (trained(tmp_path / str(n), n, alpha=0) for n in (1, 2))
    np.testing.assert_array_equal(first, second)
    assert (manifest.examples, manifest.warnings) == (120, [])
    assert np.abs(adapted[1] - trained(tmp_path / "other", 2)[1]).max() > 1e-6


@pytest.mark.slow
def test_a_run_that_stops_in_the_second_training_resumes_to_the_same_weights(adapted, tmp_path):
    def stop(event):
        if isinstance(event, progress.Advanced) and event.step == 3:
            raise RunError("stopped")

    with progress.intercepted(stop), pytest.raises(RunError, match="stopped"):
        trained(tmp_path, saves=str(tmp_path / "saves"))
    manifest, weights = trained(tmp_path, saves=str(tmp_path / "saves"))
    assert manifest.resumed_after == 2
    np.testing.assert_allclose(weights, adapted[1], atol=1e-6)
