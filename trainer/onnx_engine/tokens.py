"""Turns raw texts into the inputs of an ONNX graph, with the `tokenizers` library."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import tokenizers

from schemas.artifacts.onnx import Feed, OnnxManifest

Span = tuple[int, int]

_CHARACTERS_A_TOKEN, _GROWTH = 8, 8
_LONG_TEXT = 20_000


class Feeder:
    """Computes the feeds that a graph asks for, with the `tokenizer.json` at `path`."""

    def __init__(self, path: str, manifest: OnnxManifest) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(path)
        self._trims_spaces, self._reach = manifest.trims_spaces, manifest.reach

    def feeds(
        self, wanted: Sequence[Feed], columns: Mapping[str, Sequence[str]]
    ) -> dict[str, np.ndarray]:
        """Returns the arrays by name, for texts by role."""
        arrays: dict[str, np.ndarray] = {}
        for role in {feed.role for feed in wanted}:
            own = [feed for feed in wanted if feed.role == role]
            lead, most = own[0].lead, own[0].most_tokens
            needs_spans = any(feed.part in ("starts", "ends") for feed in own)
            ids: list[int] = []
            spans: list[Span] = []
            lengths = []
            for text in (lead + text for text in columns[role]):
                tokens = self._tokenised(text, most)
                ids += tokens.ids[:most]
                lengths.append(min(len(tokens), most or len(tokens)))
                if needs_spans:
                    found = tokens.offsets[:most]
                    spans += _trimmed(text, found) if self._trims_spaces else found
            flat = list(itertools.chain.from_iterable(spans))
            parts = {"ids": ids, "lengths": lengths, "starts": flat[::2], "ends": flat[1::2]}
            arrays |= {feed.name: np.array(parts[feed.part], np.int64) for feed in own}
        return arrays

    def _tokenised(self, text: str, most: int | None) -> tokenizers.Encoding:
        """Tokenises a text, or a beginning of it that has the same first `most` tokens."""
        if most and self._reach:
            size = _CHARACTERS_A_TOKEN * (most + self._reach)
            while 2 * size < len(text):
                tokens = self._encode(text[:size])
                later = (text[start:end].strip() for start, end in tokens.offsets[most:])
                if sum(map(bool, later)) >= self._reach:
                    return tokens
                size *= _GROWTH
        return self._encode(text)

    def _encode(self, text: str) -> tokenizers.Encoding:
        # Only the call for batches lets other threads run meanwhile, but it starts threads too.
        is_long = len(text) > _LONG_TEXT
        return self._tokenizer.encode_batch([text])[0] if is_long else self._tokenizer.encode(text)


def _trimmed(text: str, spans: Sequence[Span]) -> list[Span]:
    return [(start + (start < end and text[start] == " "), end) for start, end in spans]
