from dataclasses import replace

import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from components.data.teacher import answer_columns
from schemas.artifacts.manifests import ExportManifest
from schemas.errors import InputError
from schemas.records import TAUGHT, TAUGHT_WEIGHT
from schemas.sections.data import FileLayout
from schemas.sections.train import Teaching
from tests.trainer.stand_ins import of_case, stored_encoder
from trainer.encoders import pretrained, weights
from trainer.io.batches import Items
from trainer.tasks.distillation import with_distillation

OURS, THEIRS = np.random.default_rng(0).normal(0, 3, (2, 4, 3)).astype(np.float32)


def test_the_loss_by_hand_where_two_rows_have_no_label(tmp_path):
    plain = of_case("classify", tmp_path)[0]
    context = replace(plain.context, teaching=Teaching(temperature=3, share=0.75))
    batch = {
        "label": tf.constant([0, 2, 0, 0]),
        "weight": tf.constant([1.0, 1, 0, 0]),
        TAUGHT: Items(tf.constant(THEIRS), tf.range(4)),
        TAUGHT_WEIGHT: tf.ones(4),
    }
    losses = with_distillation(type(plain))(plain.options, context).losses(batch, {"logits": OURS})
    own = -scipy.special.log_softmax(OURS, 1)[[0, 1], [0, 2]].mean()
    divergence = scipy.special.rel_entr(*(scipy.special.softmax(x / 3, 1) for x in (THEIRS, OURS)))
    assert {name: float(mean.reduce()) for name, mean in losses.items()} == pytest.approx(
        {"cross_entropy": 0.25 * own, "teacher": 0.75 * 9 * divergence.sum(1).mean()}, 1e-5
    )


def test_each_of_several_labels_is_imitated_by_itself(tmp_path):
    found = of_case("multi_label", tmp_path)[0].imitation(THEIRS, {"logits": OURS}, 1.0)
    theirs, ours = scipy.special.expit([THEIRS, OURS])
    expected = scipy.special.rel_entr(theirs, ours) + scipy.special.rel_entr(1 - theirs, 1 - ours)
    np.testing.assert_allclose(found, expected.mean(1), 1e-4)


def test_a_score_is_imitated_on_the_scale_of_training(tmp_path):
    task = of_case("regress", tmp_path, scale=0.01)[0]
    assert float(task.imitation(tf.constant([[500.0]]), {"scaled": [2.0]}, 1.0)[0]) == 9


def test_the_teachers_labels_are_matched_by_name(tmp_path):
    task = of_case("classify", tmp_path)[0]

    def columns(labels, outputs=("logits",), **more):
        given = {"ids": [], "layout": FileLayout(), "vocabularies": {"label": labels}, **more}
        return answer_columns(
            task,
            ExportManifest(task=task.options, inputs=task.inputs[:1], outputs=outputs, **given),
        )

    assert columns(["animal", "bird", "food", "tool"]) == [0, 2, 3]
    with pytest.raises(InputError, match="does not know the labels tool"):
        columns(["animal", "food"])
    with pytest.raises(InputError, match="another kind of answer"):
        columns(task.labels, ["score"])
    with pytest.raises(InputError, match="another kind of answer"):
        columns(task.labels, yardstick=of_case("multi_label", tmp_path)[0].yardstick)


@pytest.mark.parametrize(("layers", "kept"), [(3, [0, 2, 5]), (1, [0]), ([4, 1, 1], [4, 1, 1])])
def test_a_pruned_encoder_keeps_the_layers_named(tmp_path, layers, kept):
    folder = stored_encoder(tmp_path, 6)
    whole = weights.read_weights(pretrained.find(folder).weight_files)
    pretrained.find(folder, layers=layers).save(str(tmp_path / "pruned"))
    pruned = pretrained.find(str(tmp_path / "pruned"))
    assert pruned.config.num_hidden_layers == len(kept)
    arrays = weights.read_weights(pruned.weight_files)
    for place, layer in enumerate(kept):
        ours, theirs = (f"encoder/blocks/{number}/query/kernel" for number in (place, layer))
        np.testing.assert_array_equal(arrays[ours], whole[theirs])
    with pytest.raises(InputError, match=r"model\.layers: the encoder has only 6 layers"):
        pretrained.find(folder, layers=[6])
