"""The base class of the tasks that use a pretrained encoder, of any family."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.artifacts.manifests import WarmStart
from schemas.errors import InputError, Problem
from schemas.records import Tokens
from schemas.sections.model import Pooling
from trainer.encoders import weights
from trainer.encoders.pooling import EncoderWithHead
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.saliency import Explained, Saliency
from trainer.encoders.usage import Usage
from trainer.io.analysis import Columns
from trainer.io.batches import Features, collate
from trainer.io.packing import Packed, Sequences
from trainer.layers.core import Part
from trainer.layers.noise import Noise
from trainer.tasks.base import Context, Options, Outputs, Signature, Task
from trainer.tasks.marks import is_marked, mark
from trainer.tokenizers import sequences
from trainer.tokenizers.tokenizer import Tokenizer

HEAD_DROPOUT = 0.1
"""BERT's usual dropout before a head. `EncoderConfig.dropouts` has each encoder's own."""
_PAIR_FACTOR = 16
"""Two texts that both have over this many times `max_length` tokens count as equally long."""
_PROBLEM_TYPES = {"categories": "multi_label_classification"}
"""What tells `transformers` to apply a sigmoid to each logit, by the kind of the label."""
TWO_VIEWS = {"input": ("text", "text_pair"), "input2": ("text2", "text2_pair")}
TWO_INPUTS = {"input": Tokens(), "input2": Tokens("input2_ids", "segment2_ids")}


class BertTask(Task[Options]):
    views: Mapping[str, Sequence[str]] = {}
    """The one or two text roles of each encoder input. By default all of them form `input`."""
    explained_by: Callable[[Any, Sequence[str]], Saliency] = Saliency
    """Makes the saliency from the task and its text roles."""

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self.config = context.encoder.config.with_dropout(context.model.dropout)
        self.learning_rate = self.config.learning_rate * options.rate_factor
        self.texts = [role.name for role in self.inputs if role.kind == "text"]
        views = (self.views or {"input": self.texts}).items()
        self.views = {name: [r for r in roles if r in self.texts] for name, roles in views}
        problems = self.config.misfits(context.model, [role.name for role in self.inputs])
        if not all(len(roles) in (1, 2) for roles in self.views.values()):
            message = (
                "an encoder input joins one or two text roles. Say which in the task's `views`."
            )
            problems.append(Problem(message, key=("task",)))
        if problems := problems + context.encoder.lacking(options.special_pieces):
            raise InputError(*problems)

    @property
    def pooling(self) -> Pooling:
        return self.context.model.pooling or self.default_pooling

    @property
    def default_pooling(self) -> Pooling:
        return "pooler"

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        with tf.init_scope():
            return Tokenizer(self.context.encoder.vocabulary)

    def lead(self, role: str) -> str:
        """Returns the text that is tokenised before each text of a role."""
        return ""

    @mark("truncating")
    def arrange(self, ids: Mapping[str, tf.RaggedTensor]) -> Mapping[str, Sequences]:
        """Returns the encoder's inputs, from the token ids of each text role."""
        limit = self.context.model.max_length
        return {
            name: sequences.join(self.tokenizer, [ids[role] for role in roles], limit)
            for name, roles in self.views.items()
        }

    @property
    def token_limit(self) -> int | None:
        """How many of a text's first tokens `arrange` needs, or None for all of them.

        A pair gives an odd last place to the longer text, so its texts are counted further.
        """
        if not is_marked(self.arrange, "truncating"):
            return None
        has_pairs = any(len(roles) > 1 for roles in self.views.values())
        return self.context.model.max_length * (_PAIR_FACTOR if has_pairs else 1) + 1

    def extras(self, columns: Columns) -> Features:
        """Returns the network's inputs other than texts."""
        return {}

    @mark("explainable")
    def encode(self, columns: Columns) -> Features:
        return {**self.arrange(self._tokenise(columns)), **self.extras(columns)}

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        limit, ids = self.context.model.max_length, self._tokenise(columns)
        cut = [
            sequences.is_cut([ids[role] for role in roles], limit, self.tokenizer)
            for roles in self.views.values()
        ]
        phrase = f"were cut to {limit} tokens. Raise model.max_length to read them whole."
        return {phrase: tf.reduce_any(cut, 0)}

    @property
    def can_explain(self) -> bool:
        """Whether saliency can rebuild the network's inputs from `arrange` and `extras` alone.

        That holds for this class's `encode`. A task with its own sets `can_explain` if it does too.
        """
        return is_marked(self.encode, "explainable")

    @property
    def most_tokens(self) -> int:
        """The most tokens of one row that the network can read."""
        return len(self.views) * self.context.model.max_length

    def explained(
        self, network: Any, columns: Columns, inputs: Mapping[str, Packed], noise: Noise
    ) -> Explained:
        """Returns the answers that saliency explains.

        That is the second of two labels, the likeliest of more labels, or else the first number.
        """
        batch = {**collate(self.extras(columns)), **inputs}
        return self.choices(self.answers(self.forward(network, batch, noise)))

    def choices(self, answers: Outputs) -> Explained:
        """Returns the values in one row's answers, of which saliency explains the highest."""
        if "probabilities" in answers and (labels := self.vocabularies.get("label")):
            is_single = any(r.name == "label" and r.kind == "category" for r in self.roles)
            first = int(is_single and len(labels) == 2)
            return Explained(answers["probabilities"][0, first:], labels[first:])
        name = next(name for name, values in answers.items() if values.dtype.is_floating)
        return Explained(tf.reshape(answers[name], [-1])[:1], [name])

    def signatures(self) -> dict[str, Signature]:
        if not (self.context.model.explain and self.can_explain):
            return super().signatures()
        return {
            **super().signatures(),
            "explain": Signature(self.inputs, self._saliency.gradients),
            "explain_integrated": Signature(self.inputs, self._saliency.integrated, False),
        }

    def encoder_with_head(self, outputs: int) -> EncoderWithHead:
        return EncoderWithHead(self.config, self.pooling, outputs, self.config.dropouts.head)

    def warm_start(self, network: Part) -> WarmStart:
        if not self.context.encoder.weight_files:
            return super().warm_start(network)
        stored = weights.read_weights(self.context.encoder.weight_files)
        return weights.warm_start(network.named_variables(), self.adapt(stored), list(stored))

    def adapt(self, stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns the checkpoint's weights that suit this task, converted to this task's form."""
        dropped = set() if self.pooling == "pooler" else {"pooler"}
        # A head is meaningless with any pooling but the one that it was trained with.
        usage = self.context.encoder.usage
        if self.pooling != (usage.pooling or "pooler") or usage.token_head:
            dropped.add("head")
        return {name: part for name, part in stored.items() if dropped.isdisjoint(name.split("/"))}

    def as_encoder(self) -> Pretrained:
        pooling = "pooler" if self.pooling == "fresh" else self.pooling
        usage = Usage(pooling=pooling, max_length=self.context.model.max_length)
        labels = dict(enumerate(self.vocabularies.get("label", [])))
        kinds = [_PROBLEM_TYPES.get(role.kind) for role in self.roles if role.name == "label"]
        described = {"id2label": labels, "problem_type": kinds[0] if kinds else None}
        config = self.context.encoder.config.model_copy(update=described)
        return Pretrained(config, self.context.encoder.vocabulary, [], usage)

    @functools.cached_property
    def _saliency(self) -> Saliency:
        return self.explained_by(self, self.texts)

    def _tokenise(self, columns: Columns) -> dict[str, tf.RaggedTensor]:
        return {role: self.tokenizer(columns[role], self.token_limit).ids for role in self.texts}
