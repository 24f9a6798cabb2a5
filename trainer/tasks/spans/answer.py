"""Finds the span of a context that answers a question (Devlin et al., 2019)."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from schemas.artifacts.calibration import Calibration
from schemas.errors import InputError, Problem
from schemas.records import Scalar, Tokens, Values
from schemas.tasks.answer import AnswerOptions
from trainer.io.analysis import Columns, count_categories
from trainer.io.batches import Batch, Features
from trainer.io.exported import Exported
from trainer.io.substrings import substrings
from trainer.layers.noise import Noise
from trainer.metrics.answers import AnswerMetrics, best_threshold, examine_answers, questions
from trainer.metrics.base import Examined
from trainer.tasks.base import Context, Mean, Outputs, Signature
from trainer.tasks.spans import decoding
from trainer.tasks.spans.base import SpanTask, TokenNetwork
from trainer.tasks.spans.reading import Reading, read
from trainer.tasks.spans.words import Words, find_words, stored_spans
from trainer.tokenizers import windows
from trainer.tokenizers.graph.text import decode, indices

_USUAL_LENGTH = 30
_BAND, _TOKENS_A_BAND = 30, 8
"""Answers are counted in bands of 30 characters, which English spells in about 8 tokens."""
_LEAST_QUESTIONS = 10
"""Fewer validation questions than this fit no threshold."""


class Answer(SpanTask[AnswerOptions]):
    """Learns a row's first answer. A window that lacks all or part of it points at its start."""

    head = "answer"
    layout = {
        "input": Tokens(),
        "first": Scalar("int64"),
        "last": Scalar("int64"),
        # Validation needs the rest, to compare texts as SQuAD does. A device holds no strings.
        "starts": Values("int64"),
        "ends": Values("int64"),
        "characters": Values("int64"),
        "origin": Scalar("int64"),
        "expected": Values("int64"),
        "question": Scalar("int64"),
    }
    calibration: Calibration | None = None

    def __init__(self, options: AnswerOptions, context: Context) -> None:
        super().__init__(options, context)
        room = context.model.max_length - self.tokenizer.overhead(2)
        problems = self.config.misfits(context.model, ["text_pair"])
        if room < 2:
            message = "leaves no room for a question and its context. Raise it."
            problems.append(Problem(message, key=("model", "max_length")))
        bands = {int(band): count for band, count in context.analysis.counts("bands").items()}
        self.may_decline = bool(bands.pop(0, 0))
        if not bands:
            message = "no question has an answer. Check data.columns.answer."
            problems.append(Problem(message, key=("data", "train")))
        if problems:
            raise InputError(*problems)
        self.question_length = min(options.question_length, room // 2)
        usual = _TOKENS_A_BAND * _upper_percentile(bands)
        self.answer_length = min(options.answer_length or max(usual, _USUAL_LENGTH), room)
        self.metrics = AnswerMetrics(list(self.directions), self.may_decline)

    @classmethod
    def analyse(cls, options: AnswerOptions, columns: Columns) -> Columns:
        stored = columns["answer"][:, 0]
        spans = stored_spans(stored).firsts()
        lengths = tf.math.unsorted_segment_sum(
            spans.ends - spans.starts, spans.rows, tf.size(stored)
        )
        count_categories("bands", tf.strings.as_string((lengths + _BAND - 1) // _BAND))
        return columns

    def records(self, columns: Columns, seed: tf.Tensor) -> Features:
        reading, words = self._read(columns)
        first, last, _ = self._targets(columns, reading, words)
        starts, ends = reading.offsets(words)
        origins, characters = reading.characters(columns["context"], words)
        asked = tf.strings.join([columns[n] for n in ("id", "question", "context")], "\n")
        return self.of_windows(
            reading,
            columns,
            first=first,
            last=last,
            starts=starts,
            ends=ends,
            characters=characters,
            origin=origins,
            expected=tf.gather(decode(columns["answer"]), reading.rows),
            # A float64 holds it exactly.
            question=tf.gather(tf.strings.to_hash_bucket_fast(asked, 2**52), reading.rows),
        )

    def caveats(self, columns: Columns) -> Mapping[str, tf.Tensor]:
        reading, words = self._read(columns)
        first, _, lengths = self._targets(columns, reading, words)
        held = tf.math.unsorted_segment_sum(first, reading.rows, tf.size(lengths))
        asked = self.tokenizer(columns["question"]).ids.row_lengths()
        return {
            f"have a question of over {self.question_length} tokens, which was cut: {{rows}}. "
            "Raise task.question_length to read it whole.": asked > self.question_length,
            f"have an answer of over {self.answer_length} tokens, which the model cannot give: "
            "{rows}. Raise task.answer_length to allow it.": lengths > self.answer_length,
            "have an answer that no window holds whole, so it is not learned: {rows}. Lower "
            "task.stride, or raise model.max_length.": (lengths > 0) & (held == 0),
        }

    def network(self) -> TokenNetwork:
        return TokenNetwork(self.config, 2, 0.0)

    def adapt_head(self, kernel: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, ...]:
        return kernel, bias

    def forward(self, network: TokenNetwork, batch: Batch, noise: Noise) -> Outputs:
        packed = batch["input"]
        return {
            "logits": network(packed, noise=noise),  # [tokens, 2]
            "offsets": tf.stack([batch["starts"].values, batch["ends"].values], 1) - 1,
            "owners": packed.owners,
            "firsts": packed.firsts,
        }

    def losses(self, batch: Batch, outputs: Outputs) -> dict[str, Mean]:
        packed = batch["input"]
        logs = decoding.log_softmax(outputs["logits"], packed.owners, tf.size(packed.firsts))
        first, last = (packed.firsts + tf.cast(batch[n], tf.int32) for n in ("first", "last"))
        return {
            "start": Mean(-tf.gather(logs[:, 0], first), batch["weight"], 0.5),
            "end": Mean(-tf.gather(logs[:, 1], last), batch["weight"], 0.5),
        }

    def answers(self, outputs: Outputs) -> Outputs:
        """Returns the best span of each window."""
        return decoding.best_spans(**outputs, longest=self.answer_length)._asdict()

    def fit_export(self, validate: Callable[[], np.ndarray | None]) -> None:
        if (given := self.options.threshold) != "auto":
            self.calibration = Calibration(answer_threshold=given)
        elif self.may_decline:
            self.calibration = Calibration(answer_threshold=0.0)
            observed = validate()
            if observed is not None and len(asked := questions(observed)) >= _LEAST_QUESTIONS:
                self.calibration = Calibration(
                    answer_threshold=best_threshold(asked), rows=len(asked), source="validation"
                )

    def signatures(self) -> dict[str, Signature]:
        return {"serving_default": Signature(self.inputs, self._answer)}

    def examine(self, columns: Mapping[str, list[Any]], export: Exported) -> Examined:
        return examine_answers(columns["context"], columns["answer"], export.answer(columns))

    def _answer(self, network: TokenNetwork, columns: Columns) -> Outputs:
        reading, words = self._read(columns)
        offsets = tf.stack([own.values for own in reading.offsets(words)], 1) - 1
        ids, context = reading.inputs.ids, columns["context"]
        found = decoding.best_spans(
            network.read(reading), offsets, ids.value_rowids(), ids.row_starts(), self.answer_length
        )
        threshold = self.calibration.answer_threshold if self.calibration else None
        start, end, score = decoding.best_answers(found, reading.rows, tf.size(context), threshold)
        return {
            "answer": substrings(context, start, end),
            "start": start,
            "end": end,
            "score": score,
        }

    def _read(self, columns: Columns) -> tuple[Reading, Words]:
        tokens, length = self.tokenizer(columns["context"]), self.context.model.max_length
        asked = windows.heads(self.tokenizer(columns["question"]).ids, self.question_length)
        reading = read(self.tokenizer, tokens.ids, length, self.options.stride, asked)
        return reading, find_words(columns["context"], tokens)

    def _targets(self, columns: Columns, reading: Reading, words: Words) -> tuple[tf.Tensor, ...]:
        """Returns where the answer starts and ends in each window, and its tokens in each row."""
        spans = stored_spans(columns["answer"]).firsts()
        firsts, limits = words.covering(spans)
        kept = indices(firsts < limits)
        first = tf.gather(words.firsts, tf.gather(firsts, kept))
        last = tf.gather(words.lasts, tf.gather(limits, kept) - 1)
        start, end = reading.positions(first), reading.positions(last)
        is_held = tf.cast((start > 0) & (end > 0), tf.int32)
        rows, count = tf.gather(spans.rows, kept), tf.size(columns["answer"])
        return (
            start * is_held,
            end * is_held,
            tf.math.unsorted_segment_sum(last - first + 1, rows, count),
        )


def _upper_percentile(counts: Mapping[int, int]) -> int:
    """Returns the 99th percentile of the counted numbers."""
    numbers = sorted(counts)
    shares = np.cumsum([counts[number] for number in numbers]) / sum(counts.values())
    return numbers[int(np.searchsorted(shares, 0.99))]
