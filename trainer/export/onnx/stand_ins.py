"""What takes the place of the tokenizer, the encoder and loops while a signature is traced.

Each stand-in returns placeholders, and notes how the ONNX graph or its engine will fill them.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from schemas.artifacts.onnx import Feed
from schemas.errors import RunError
from trainer.encoders import chunks, pooling
from trainer.encoders.transformer.encoder import Encoder
from trainer.export.onnx.builder import Graph, Typed
from trainer.export.onnx.encoder import Head, Reading, encode
from trainer.export.onnx.smoothing import Factors
from trainer.export.onnx.translator import Hole, Translator
from trainer.io.packing import Packed, Sequences, pack
from trainer.io.substrings import substrings
from trainer.tasks.spans import decoding
from trainer.tokenizers.graph import text
from trainer.tokenizers.tokenizer import Tokenizer, Tokens


class Cut(NamedTuple):
    """Passages of a text role."""

    role: str
    starts: tf.Tensor
    ends: tf.Tensor


class _Encoding(NamedTuple):
    encoder: Encoder
    packed: Packed
    reading: Reading
    skipped: int
    states: tf.Tensor
    result: tf.Tensor
    """The states, or a function of them that is computed chunk by chunk."""

    def write(
        self, t: Translator, ids: str, segments: str, firsts: str, smoothing: Factors | None
    ) -> str:
        def of_chunk(body: Graph, states: str) -> str:
            return t.within(body, {self.states.ref(): states}, self.result)

        head = Head(of_chunk, self.result.shape[-1])
        inputs = t.graph, ids, segments, firsts
        return encode(
            *inputs,
            encoder=self.encoder,
            smoothing=smoothing,
            reading=self.reading,
            skipped=self.skipped,
            head=head,
        )


class StandIns:
    """The stand-ins of one trace, which reads the raw `columns`.

    Attributes:
        feeds: What the engine computes from the texts, by the `ref()` of its placeholder.
        cuts: The passages that the engine cuts out, in the same way.
    """

    def __init__(self, columns: Mapping[str, tf.Tensor]) -> None:
        self._roles = {values.ref(): role for role, values in columns.items()}
        self.feeds: dict[Any, Feed] = {}
        self.cuts: dict[Any, Cut] = {}
        self._encodings: list[_Encoding] = []
        self._holes: dict[Any, Hole] = {}

    def by_original(self) -> dict[Any, Callable[..., Any]]:
        return {
            Tokenizer.__call__: self._tokenise,
            text.decode: self._decode,
            substrings: self._cut,
            Encoder.call: self._encode,
            pooling.pooled_states: self._pool,
            chunks.in_chunks: self._in_chunks,
            chunks.tokens_in_chunks: self._in_chunks,
            decoding.scan: self._scan,
        }

    def holes(self, smoothing: Factors | None) -> dict[Any, Hole]:
        """Returns what computes each placeholder that is not fed."""
        return self._holes | {
            own.result.ref(): Hole(
                [own.packed.ids, own.packed.segments, own.packed.firsts],
                functools.partial(own.write, smoothing=smoothing),
            )
            for own in self._encodings
        }

    def _tokenise(
        self, tokenizer: Tokenizer, texts: tf.Tensor, most_tokens: int | None = None
    ) -> Tokens:
        if tf.executing_eagerly():  # A constant text, such as a prefix.
            return inspect.unwrap(Tokenizer.__call__)(tokenizer, texts, most_tokens)
        lead = ""
        if texts.op.type == "StringJoin":
            lead, texts = (
                tf.get_static_value(texts.op.inputs[0]).item().decode(),
                texts.op.inputs[1],
            )
        parts = self._fed(
            texts, "lengths", "ids", "starts", "ends", lead=lead, most_tokens=most_tokens
        )
        return Tokens(*parts)

    def _decode(self, texts: tf.Tensor) -> tf.RaggedTensor:
        if tf.executing_eagerly() or texts.ref() not in self._roles:
            return inspect.unwrap(text.decode)(texts)
        return self._fed(texts, "sizes", "characters")[0]

    def _fed(self, texts: tf.Tensor, *parts: Any, **settings: Any) -> list[tf.RaggedTensor]:
        """Returns a ragged tensor for each part but the first, which has the rows' lengths."""
        fed = [tf.compat.v1.placeholder(tf.int32, [None]) for _ in parts]
        for values, part in zip(fed, parts, strict=True):
            self.feeds[values.ref()] = Feed(role=self._role(texts), part=part, **settings)
        # All that a graph can ask of the texts themselves is their number.
        self._holes[texts.ref()] = Hole(fed[:1], lambda _, lengths: lengths)
        splits = tf.pad(tf.cumsum(fed[0]), [[1, 0]])
        return [text.ragged(values, splits) for values in fed[1:]]

    def _cut(self, texts: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        passages = tf.compat.v1.placeholder(tf.string, starts.shape)
        self.cuts[passages.ref()] = Cut(self._role(texts), starts, ends)
        return passages

    def _encode(self, encoder: Encoder, packed: Packed, first_only: bool = False, **_: Any) -> Any:
        return self._pool(encoder, packed, "cls" if first_only else "tokens")

    def _pool(
        self, encoder: Encoder, packed: Packed, kind: Reading, skipped: int = 0, **_: Any
    ) -> tf.Tensor:
        rows = tf.compat.v1.placeholder(tf.float32, [None, encoder.config.hidden_size])
        self._encodings.append(_Encoding(encoder, packed, kind, skipped, rows, rows))
        return rows

    def _in_chunks(self, encode: Callable[..., Any], sequences: Sequences, width: int) -> tf.Tensor:
        """The ONNX encoder makes its own chunks, and the rest of `encode` joins it there."""
        result = tf.ensure_shape(tf.cast(encode(pack(sequences)), tf.float32), [None, width])
        self._encodings[-1] = self._encodings[-1]._replace(result=result)
        return result

    def _scan(self, step: Callable[..., Any], elements: tf.Tensor, start: tf.Tensor) -> tf.Tensor:
        state = tf.compat.v1.placeholder(start.dtype, start.shape)
        element = tf.compat.v1.placeholder(elements.dtype, elements.shape[1:])
        following = step(state, element)

        def write(t: Translator, *inputs: str) -> str:
            body = t.graph.inner()
            given = {
                own.ref(): Typed(body.new_name("scanned"), own.dtype, list(own.shape))
                for own in (state, element)
            }
            result = t.within(body, {key: own.name for key, own in given.items()}, following)
            results = [
                Typed(body("Identity", result), start.dtype, list(start.shape)) for _ in range(2)
            ]
            proto = body.as_proto(list(given.values()), results)
            return t.graph.several(2, "Scan", *inputs, body=proto, num_scan_inputs=1)[1]

        states = tf.compat.v1.placeholder(start.dtype, [None, *start.shape])
        self._holes[states.ref()] = Hole([start, elements], write)
        return states

    def _role(self, texts: tf.Tensor) -> str:
        if texts.ref() not in self._roles:
            raise RunError("An ONNX model can only read texts as they come. Remove export.onnx.")
        return self._roles[texts.ref()]
