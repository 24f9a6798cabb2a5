"""Turns raw texts into the inputs of an ONNX graph, with the `tokenizers` library."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tokenizers

from schemas.artifacts.onnx import Feed, OnnxManifest
from trainer.onnx_engine.offsets import spans_of

_CHARACTERS_A_TOKEN, _GROWTH = 8, 8
_LONG_TEXT = 20_000


class Feeder:
    """Computes the feeds that a graph asks for, with the `tokenizer.json` at `path`."""

    def __init__(self, path: str, manifest: OnnxManifest) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(path)
        self._space, self._reach = manifest.space, manifest.reach

    def feeds(
        self, wanted: Sequence[Feed], columns: Mapping[str, Sequence[str]]
    ) -> dict[str, np.ndarray]:
        """Returns the arrays by name, for texts by role."""
        parts: dict[str, dict[str, Any]] = {feed.role: {} for feed in wanted}
        for feed in wanted:
            known, texts = parts[feed.role], columns[feed.role]
            if feed.part in ("characters", "sizes") and feed.part not in known:
                points = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
                known |= {"characters": points, "sizes": list(map(len, texts))}
            elif feed.part not in known:
                spans = {(feed.role, "starts"), (feed.role, "ends")}
                known |= self._tokens(feed, texts, any((f.role, f.part) in spans for f in wanted))
        return {feed.name: np.array(parts[feed.role][feed.part], np.int64) for feed in wanted}

    def _tokens(self, feed: Feed, texts: Sequence[str], with_spans: bool) -> dict[str, list[int]]:
        parts: dict[str, list[int]] = {"ids": [], "lengths": [], "starts": [], "ends": []}
        for text in (feed.lead + text for text in texts):
            tokens = self._tokenised(text, feed.most_tokens)
            parts["ids"] += (ids := tokens.ids[: feed.most_tokens])
            parts["lengths"].append(len(ids))
            if with_spans:
                spans = spans_of(text, tokens, self._space)[: feed.most_tokens]
                parts["starts"] += [start for start, _ in spans]
                parts["ends"] += [end for _, end in spans]
        return parts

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
