"""Pretrains with masked language modelling and next-sentence prediction."""

import hashlib
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from schemas import roles
from schemas.errors import InputError, Problem, counted
from schemas.records import Scalar, Tokens, Values
from schemas.tasks import PretrainOptions
from trainer.encoders.pretrained import Pretrained
from trainer.encoders.usage import Usage
from trainer.io.analysis import Columns
from trainer.io.batches import Batch, Features
from trainer.io.exported import Exported
from trainer.io.packing import Sequences
from trainer.layers.noise import Noise
from trainer.metrics.base import Examined, ratio
from trainer.metrics.masked_lm import MaskedLmMetrics
from trainer.tasks.base import Context, Mean, Outputs, Signature
from trainer.tasks.bert import BertTask
from trainer.tasks.pretrain.masking import Masked, Masking
from trainer.tasks.pretrain.network import Pretrainer, restoration
from trainer.tasks.pretrain.records import passages
from trainer.tasks.pretrain.signatures import MaskedLmSignatures
from trainer.tasks.pretrain.spans import SENTENCE_END


class Pretrain(BertTask[PretrainOptions]):
    can_explain = False
    # The larger a batch, the more of its words repeat, and those are tokenised once.
    rows_at_once, bytes_at_once = 4096, 4 << 20

    def __init__(self, options: PretrainOptions, context: Context) -> None:
        super().__init__(options, context)
        if problems := self.config.misfits(context.model, ["text_pair"] * options.next_sentence):
            raise InputError(*problems)
        if not self.config.tie_word_embeddings:
            message = (
                "has tie_word_embeddings: false, and pretraining predicts pieces with the word "
                "embeddings. Choose another."
            )
            raise InputError(Problem(message, key=("model", "encoder")))
        self.layout = {
            "input": Tokens(),
            "masked_lm_positions": Values("int64"),
            "masked_lm_ids": Values("int64"),
            "masked_lm_weights": Values("float32"),
            "next_sentence_labels": Scalar("int64"),
        }
        self.bytes_at_once //= options.dupe_factor
        self.pieces = context.encoder.vocabulary.pieces
        self.metrics = MaskedLmMetrics(list(self.directions), len(self.pieces))
        self.masking = Masking(
            self.tokenizer, options.mask_rate, options.max_predictions, options.whole_word
        )

    @property
    def yardstick(self) -> dict[str, str]:
        vocabulary = self.context.encoder.vocabulary.model_dump_json()
        return {"vocabulary": hashlib.sha256(vocabulary.encode()).hexdigest()}

    def records(self, columns: Columns, seed: tf.Tensor) -> Features:
        inputs, documents, is_random = passages(
            columns["text"],
            self.tokenizer,
            self.masking.continues_word,
            self.context.model.max_length,
            in_pairs=self.options.next_sentence,
            copies=self.options.dupe_factor,
            seed=seed,
        )
        return {
            **{name: tf.gather(columns[name], documents) for name in ("id", "weight")},
            **self._masked(inputs, seed),
            "next_sentence_labels": tf.cast(is_random, tf.int64),
        }

    def vary(self, features: Features, seed: tf.Tensor) -> Features:
        if not self.options.dynamic_masking:
            return features
        stored = (tf.cast(features[f"masked_lm_{name}"], tf.int32) for name in ("positions", "ids"))
        inputs = features["input"]
        ids = Masked(inputs.ids, *stored).restored()
        return {**features, **self._masked(inputs._replace(ids=ids), seed)}

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        return {}  # no document is cut

    def network(self) -> Pretrainer:
        return Pretrainer(self.config)

    def as_encoder(self) -> Pretrained:
        # Pretraining trains no pooling, so the checkpoint's own is kept.
        saved = self.context.encoder.usage
        usage = Usage(pooling=saved.pooling if saved.pooling in ("cls", "mean", "max") else None)
        if saved.similarity:
            usage.query_prefix, usage.document_prefix = saved.query_prefix, saved.document_prefix
        return replace(super().as_encoder(), usage=usage)

    def forward(self, network: Pretrainer, batch: Batch, noise: Noise) -> Outputs:
        packed, (positions, rows) = batch["input"], batch["masked_lm_positions"]
        states = network.encoder(packed, noise=noise)  # [tokens, hidden]
        places = tf.gather(packed.firsts, tf.maximum(rows, 0)) + tf.cast(positions, tf.int32)
        logits = network.piece_logits(tf.gather(states, places))  # [masked, vocabulary]
        losses, right = restoration(logits, batch["masked_lm_ids"].values)

        def by_record(values: tf.Tensor) -> tf.Tensor:
            weighted = values * batch["masked_lm_weights"].values
            return tf.math.unsorted_segment_sum(weighted, rows, tf.size(packed.firsts))

        outputs = {"loss": losses, "restored": right, "masked": tf.ones_like(rows, tf.float32)}
        outputs = {name: by_record(values) for name, values in outputs.items()}
        if self.options.next_sentence:
            logits = network.pair_logits(tf.gather(states, packed.firsts))  # [records, 2]
            losses, right = restoration(logits, batch["next_sentence_labels"])
            outputs |= {"pair_loss": losses, "pairs_right": right, "pairs": tf.ones_like(right)}
        return outputs

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        each = tf.math.divide_no_nan(outputs["loss"], outputs["masked"])
        losses = {"masked_lm": Mean(each, batch["weight"] * outputs["masked"])}
        if self.options.next_sentence:
            losses["next_sentence"] = Mean(outputs["pair_loss"], batch["weight"])
        return losses

    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        sums = export.answer(columns, "masked_lm")
        trials = list(_trials(columns["text"])) if self.options.next_sentence else []
        if trials:
            rows, firsts, seconds, truths = zip(*trials, strict=True)
            asked = export.answer({"text": firsts, "text_pair": seconds}, "next_sentence")
            right, size = (asked["probability"] > 0.5) == truths, len(columns["text"])
            sums["pairs_right"] = np.bincount(rows, right, size)
            sums["pairs"] = np.bincount(rows, minlength=size)
        losses = ratio(sums["loss"], sums["masked"], 0)
        return Examined(
            self.metrics.observe({}, sums),
            (-losses).tolist(),
            [None] * len(losses),
            [counted(int(count), "masked piece") for count in sums["masked"]],
            [
                f"{n:.0f} restored, loss {x:.2f}"
                for n, x in zip(sums["restored"], losses, strict=True)
            ],
        )

    def signatures(self) -> dict[str, Signature]:
        def ask(network: Pretrainer) -> MaskedLmSignatures:
            return MaskedLmSignatures(
                network, self.tokenizer, self.tokenizer.spellings, self.context.model.max_length
            )

        limits = self.options.max_masks, self.options.top_k
        signatures = {
            "serving_default": Signature(
                self.inputs, lambda network, raw: ask(network).fill(raw["text"], *limits)
            ),
            "masked_lm": Signature(
                self.inputs, lambda network, raw: ask(network).restore(raw["text"])
            ),
        }
        # Exported even without `next_sentence`, so that a later version with it can be compared.
        if self.config.reads_pairs:
            signatures["next_sentence"] = Signature(
                [roles.TEXT, roles.TEXT_PAIR],
                lambda network, raw: ask(network).follows(raw["text"], raw["text_pair"]),
            )
        return signatures

    def _masked(self, inputs: Sequences, seed: tf.Tensor) -> Features:
        keys = tf.random.stateless_uniform([inputs.ids.nrows()], seed, None, None, tf.int64)
        ids, positions, originals = self.masking(inputs.ids, keys)
        return {
            "input": inputs._replace(ids=ids),
            "masked_lm_positions": tf.cast(positions, tf.int64),
            "masked_lm_ids": tf.cast(originals, tf.int64),
            "masked_lm_weights": tf.ones_like(positions, tf.float32),
        }


def _trials(texts: Sequence[str]) -> Iterator[tuple[int, str, str, bool]]:
    """Yields two pairs for a sentence of each text: with its continuation, and with another's."""
    cases = []
    for row, text in enumerate(texts):
        sentences = list(filter(str.strip, re.sub(SENTENCE_END, "\\1\n", text).split("\n")))
        if len(sentences) > 1:
            split = 1 + zlib.crc32(text.encode()) % (len(sentences) - 1)
            cases.append((row, sentences[split - 1], " ".join(sentences[split : split + 16])))
    for (row, first, sequel), (other, _, foreign) in zip(cases, cases[1:] + cases[:1], strict=True):
        if other != row:
            yield row, first, sequel, True
            yield row, first, foreign, False
