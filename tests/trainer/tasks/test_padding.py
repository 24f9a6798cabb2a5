import numpy as np
import pytest
import tensorflow as tf

from schemas.tasks import TASKS
from tests.trainer.stand_ins import started
from tests.trainer.training.distribution.cases import make_records, make_task
from trainer.layers.noise import Noise
from trainer.training.distribution.shapes import pad_batch, sizes


@pytest.mark.parametrize("name", TASKS)
def test_padding_rows_change_neither_loss_nor_gradient(tmp_path, name):
    task = make_task(name, tmp_path)
    network = started(task)

    def loss_and_gradients(batch):
        with tf.GradientTape() as tape:
            outputs = task.forward(network, batch, Noise())
            outputs = {**outputs, **task.shared(batch, outputs)}
            loss = sum(part.reduce() for part in task.losses(batch, outputs).values())
        gradients = tape.gradient(loss, list(network.named_variables().values()))
        return np.concatenate([np.ravel(tf.convert_to_tensor(part)) for part in [loss, *gradients]])

    [plain] = make_records(task, tmp_path).in_order(5).take(1)
    del plain["id"]
    fixed = loss_and_gradients(pad_batch(plain, [side + 9 for side in sizes(plain)]))
    np.testing.assert_allclose(fixed, loss_and_gradients(plain), atol=1e-5, equal_nan=False)
