"""Each loss against its formula, on two lists and a padding document."""

import math

import pytest
import tensorflow as tf

from schemas.tasks import RerankOptions, RetrieveOptions
from tests.trainer import stand_ins
from trainer.io.batches import Items

ROWS = [0, 0, 0, 1, 1, -1]
BATCH = {
    "label": Items(tf.constant([2.0, 1, 0, 1, 0, 0]), tf.constant(ROWS)),
    "document_weight": Items(tf.constant([1.0, 1, 1, 1, 1, 0]), tf.constant(ROWS)),
    # The second list's relevant document is the first list's best one again.
    "document_key": Items(tf.constant([7, 8, 9, 7, 5, 0], tf.int64), tf.constant(ROWS)),
    "positive_key": Items(tf.constant([7, 8, 7, 9], tf.int64), tf.constant([0, 0, 1, 1])),
    "window_number": Items(tf.constant([0, 1, 0, 0, 0, 0, 0]), tf.constant([0, *ROWS])),
}
SCORES = [0.5, -1.0, 2.0, 3.0, -0.5, 99.0]
OUTPUTS = {
    "score": tf.constant(SCORES),
    "windows": tf.constant([-2.0, *SCORES]),
    "queries": tf.eye(2),
    "vectors": tf.transpose([[-2, 0.5, -1, 2, 0.5, 1, 99], [3, -7, 0, 50, 3, -0.5, 99]]),
}
MARGINS = [0.5, -1, -2, 3, 0.5]
DIFFERENCES = [1.5, -1.5, -3, 3.5]


def hinge(margin):
    return max(0, 1 - margin)


def logistic(margin):
    return math.log1p(math.exp(-margin))


def softmax_loss(own, *rivals):
    return math.log(sum(map(math.exp, (own, *rivals)))) - own


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def by_window(penalty):
    return mean([(penalty(-2) + penalty(0.5)) / 2, *map(penalty, MARGINS[1:])])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (RetrieveOptions(loss="hinge"), mean(map(hinge, MARGINS))),
        (RetrieveOptions(loss="hinge_max"), mean(map(hinge, MARGINS))),
        (RetrieveOptions(loss="hinge_all"), by_window(hinge)),
        (RetrieveOptions(loss="sigmoid_all"), by_window(logistic)),
        (RetrieveOptions(loss="pairwise"), mean(map(hinge, DIFFERENCES))),
        (
            RetrieveOptions(scale=1),
            mean([softmax_loss(0.5, 2, 1), softmax_loss(-1, 2, 1), softmax_loss(3, 0, -0.5)]),
        ),
        (RerankOptions(loss="pairwise"), mean(map(logistic, DIFFERENCES))),
        (RerankOptions(loss="pointwise"), mean(map(logistic, MARGINS))),
        (
            RerankOptions(loss="pointwise", class_weights={"1": 3}),
            sum(w * logistic(m) for w, m in zip([3, 3, 1, 3, 1], MARGINS, strict=True)) / 11,
        ),
        (
            RerankOptions(loss="listwise"),
            mean(
                [(2 * softmax_loss(0.5, -1, 2) + softmax_loss(-1, 0.5, 2)) / 3, logistic(3.5)],
            ),
        ),
    ],
)
def test_formula(tmp_path, options, expected):
    task = stand_ins.task(options, stand_ins.small_encoder(tmp_path))
    [loss] = task.losses(BATCH, OUTPUTS | task.shared(BATCH, OUTPUTS)).values()
    assert float(loss.reduce()) == pytest.approx(expected, rel=1e-5)
