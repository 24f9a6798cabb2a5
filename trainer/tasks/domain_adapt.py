"""Predicts a label in domains whose rows have none.

The adversarial method learns features that predict the label but not the domain (Ganin et al.,
2016). Self-training needs no loss of its own, and is in `trainer.training.self_training`.
"""

import tensorflow as tf

from schemas.errors import InputError, Problem, quote, unknown
from schemas.records import Scalar
from schemas.tasks import DomainAdaptOptions
from trainer.encoders.families.base import EncoderConfig
from trainer.encoders.pooling import EncoderWithHead
from trainer.io.analysis import Columns
from trainer.io.arrays import index_of
from trainer.io.batches import Batch, Features
from trainer.layers.core import Dense, Part
from trainer.layers.noise import Noise
from trainer.tasks.base import Context, Mean, Outputs
from trainer.tasks.classify import Classifier
from trainer.tasks.protocols import Guessing

HEAD_RATE_FACTOR = 10.0


class DomainHead(Part):
    """Predicts the domain, and reverses the gradient for the layers before it.

    An encoder that learns faster than this head only swaps the domains around. So the head's
    weights are stored divided by `HEAD_RATE_FACTOR`, which multiplies its effective learning rate
    under Adam.
    """

    def __init__(self, config: EncoderConfig, domains: int) -> None:
        super().__init__()
        size = config.hidden_size
        self.hidden = Dense(size, size, size**-0.5 / HEAD_RATE_FACTOR)
        self.head = Dense(size, domains, size**-0.5 / HEAD_RATE_FACTOR)

    def call(self, features: tf.Tensor) -> tf.Tensor:  # [rows, domains]
        reversing = 2 * tf.stop_gradient(features) - features
        hidden = tf.nn.relu(HEAD_RATE_FACTOR * self.hidden(reversing))
        return HEAD_RATE_FACTOR * tf.cast(self.head(hidden), tf.float32)


class DomainAdapt(Classifier[DomainAdaptOptions]):
    layout = {**Classifier.layout, "domain": Scalar("int64")}

    def __init__(self, options: DomainAdaptOptions, context: Context) -> None:
        self.domains = list(context.analysis.counts("domain"))
        if len(self.domains) < 2:
            message = f"every row has the domain {quote(self.domains[0])}. Add rows of another."
            raise InputError(Problem(message, key=("data", "train")))
        for name in set(options.unlabelled).difference(self.domains):
            message = unknown("domain", name, self.domains)
            raise InputError(Problem(message, key=("task", "unlabelled")))
        super().__init__(options, context)
        guessing = Guessing(self.labels, self.domains, options.alpha is None, options.same_shares)
        self.guessing = None if options.alpha else guessing

    @classmethod
    def analyse(cls, options: DomainAdaptOptions, columns: Columns) -> Columns:
        is_hidden = index_of(sorted(set(options.unlabelled)), columns["domain"]) >= 0
        labels = tf.ensure_shape(tf.where(is_hidden, "", columns["label"]), [None, 1])
        return super().analyse(options, {**columns, "label": labels})

    def targets(self, columns: Columns) -> Features:
        return {**super().targets(columns), "domain": index_of(self.domains, columns["domain"])}

    def network(self) -> EncoderWithHead:
        network = super().network()
        network.domain = DomainHead(self.config, len(self.domains))
        return network

    def forward(self, network: EncoderWithHead, batch: Batch, noise: Noise) -> Outputs:
        features = network.pool(batch["input"], noise)
        return {"logits": network.logits(features, noise), "domains": network.domain(features)}

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        truth = tf.one_hot(batch["domain"], len(self.domains))
        of_domain = -tf.reduce_sum(truth * tf.nn.log_softmax(outputs["domains"]), -1)
        return {
            "task": self.cross_entropy(batch, outputs["logits"]),
            "domain": Mean(of_domain, batch["weight"], self.options.alpha or 0.0),
        }
