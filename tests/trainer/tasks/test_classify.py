import math

import numpy as np
import pytest
import tensorflow as tf

from schemas.errors import InputError
from schemas.tasks import ClassifyOptions
from tests.trainer.stand_ins import classify, small_encoder
from trainer.metrics.classification import UNSEEN, ClassificationMetrics

COUNTS = {"ham": 3, "spam": 1}


@pytest.fixture
def encoder(tmp_path):
    return small_encoder(tmp_path)


@pytest.mark.parametrize(
    ("class_weights", "ham", "spam"),
    [(None, 1, 1), ({"spam": 5}, 1, 5), ("balanced", 4 / 6, 4 / 2)],
)
def test_loss_by_hand(encoder, class_weights, ham, spam):
    task = classify(encoder, COUNTS, class_weights=class_weights)
    # Ham of weight 2, spam, a padding row, and a label that training never saw.
    batch = {"label": tf.constant([0, 1, 0, UNSEEN]), "weight": tf.constant([2.0, 1, 0, 1])}
    logits = tf.math.log([[0.8, 0.2], [0.75, 0.25], [0.01, 0.99], [0.5, 0.5]])
    loss = task.losses(batch, {"logits": logits})["cross_entropy"].reduce()
    expected = -(2 * ham * math.log(0.8) + spam * math.log(0.25)) / (2 * ham + spam)
    assert float(loss) == pytest.approx(expected, rel=1e-5)


def test_labels_get_the_ids_of_their_sorted_names(encoder):
    targets = classify(encoder, COUNTS).targets({"label": tf.constant(["spam", "eggs", "ham"])})
    assert targets["label"].numpy().tolist() == [1, UNSEEN, 0]


def test_one_class_is_refused(encoder):
    with pytest.raises(InputError, match='every row has the label "ham"'):
        classify(encoder, {"ham": 3})


def test_a_weight_for_an_unknown_label_is_refused(encoder):
    with pytest.raises(InputError, match=r'task\.class_weights\.Spam: .*Did you mean "spam"'):
        classify(encoder, COUNTS, class_weights={"Spam": 2})


def measure(labels, probabilities):
    metrics = ClassificationMetrics(list(ClassifyOptions.metrics))
    answers = {"probabilities": np.array(probabilities)}
    return metrics.measure(metrics.observe({"label": np.array(labels)}, answers))


def test_metrics_by_hand():
    positive = [0.1, 0.2, 0.7, 0.6, 0.9]
    metrics = measure([0, 0, 0, 1, 1], [[1 - p, p] for p in positive])
    assert metrics == pytest.approx(
        {
            "accuracy": 4 / 5,
            "precision_macro": (1 + 2 / 3) / 2,
            "recall_macro": (2 / 3 + 1) / 2,
            "f1_macro": 0.8,
            "auc": 5 / 6,
            "log_loss": -math.log(0.9 * 0.8 * 0.3 * 0.6 * 0.9) / 5,
            "ece": (0.1 + 0.2 + 0.7 + 0.4 + 0.1) / 5,
        }
    )


def test_an_unseen_label_is_a_wrong_answer():
    assert measure([1, UNSEEN], [[0.1, 0.9], [0.1, 0.9]])["accuracy"] == 0.5


def test_undefined_metrics_are_nan():
    assert math.isnan(measure([1, 1], [[0.1, 0.9], [0.6, 0.4]])["auc"])
    assert all(map(math.isnan, measure([0, 1], [[math.nan] * 2, [0.1, 0.9]]).values()))
