"""Keeps a sample of the rows that were answered, as JSON Lines in a folder of bounded size."""

import contextlib
import math
import os
import random
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from components.base.json_values import plain
from components.serving.monitoring.answers import main_answers
from components.serving.monitoring.background import timestamp
from schemas.artifacts import traffic
from schemas.artifacts.traffic import LONGEST_TEXT
from schemas.errors import InputError, Problem
from trainer.io.serving_protos import example_pb2

_FILES = 16
"""The record is rotated in about this many files, so a rotation drops only a small part."""
_EXAMPLE_INPUTS = {"serving_examples": "examples", "classify": "inputs", "regress": "inputs"}
Arrays = Mapping[str, np.ndarray]


class Sample(NamedTuple):
    """The chosen rows of one request."""

    model: str
    version: int
    signature: str
    roles: list[str]
    """The inputs of the version's default signature."""
    feeds: Arrays
    answers: Arrays
    time: str


class Recorder:
    """Writes FOLDER/MODEL/*.jsonl. Only the owner can read them, since they hold users' text.

    Args:
        folder: Where to write.
        share: The chance of each row to be kept.
        most_bytes: The size of all its files together. The oldest are deleted to stay within it.

    Raises:
        InputError: If the folder cannot be made or written.
    """

    def __init__(self, folder: str, share: float, most_bytes: int) -> None:
        self.folder, self.share, self.most_bytes = Path(folder), share, most_bytes
        self._draw: Callable[[], float] = random.Random().random
        self._current: dict[str, Path] = {}
        self._room = 0
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            if not os.access(folder, os.W_OK | os.X_OK):
                raise PermissionError(0, "Permission denied")
        except OSError as error:
            message = f"cannot be written: {error.strerror}. Give --record another folder."
            raise InputError(Problem(message, folder)) from None

    def sample(
        self, model: str, version: int, signature: str, roles: list[str], feeds: Arrays, out: Arrays
    ) -> Sample | None:
        """Draws rows of a request. Explanations are left out: they are asked for by developers."""
        shapes = {values.shape[:1] for values in feeds.values()}
        if signature.startswith("explain") or len(shapes) > 1 or () in shapes:
            return None
        [(count,)] = shapes
        if not (rows := [row for row in range(count) if self._draw() < self.share]):
            return None
        answers = {name: own[rows] for name, own in main_answers(out).items() if len(own) == count}
        chosen = {name: values[rows] for name, values in feeds.items()}
        return Sample(model, version, signature, roles, chosen, answers, timestamp())

    def write(self, sample: Sample) -> None:
        """Appends a sample's rows. It blocks, and only one thread may call it."""
        inputs = _inputs(sample)
        answers = {
            traffic.PREFIX + name: _cut(plain(values)) for name, values in sample.answers.items()
        }
        # Rows with other inputs, such as a search's queries, would not make one table with these.
        is_main = sample.signature in _EXAMPLE_INPUTS or set(sample.feeds) == set(sample.roles)
        name = sample.model if is_main else f"{sample.model}.{sample.signature}"
        for number, row in enumerate(inputs):
            kept = dict(zip(row, _cut(list(row.values())), strict=True))
            kept |= {traffic.TIME: sample.time, traffic.VERSION: sample.version}
            kept |= {key: values[number] for key, values in answers.items()}
            if any(isinstance(own, str) and len(own) > LONGEST_TEXT for own in row.values()):
                kept[traffic.CUT] = True
            self._append(name, orjson.dumps(kept, option=orjson.OPT_APPEND_NEWLINE))

    def _append(self, name: str, line: bytes) -> None:
        file_bytes = self.most_bytes // _FILES
        if len(line) > self.most_bytes // 2:
            raise ValueError("a row is too large for --record-mb")
        if len(line) > self._room:
            self._room = max(file_bytes, len(line))
            self._make_room()
        path = self._current.get(name)
        if not path or not path.exists() or path.stat().st_size + len(line) > file_bytes:
            stamp = "".join(filter(str.isalnum, timestamp()))
            path = self.folder / traffic.folder_name(name) / f"{stamp}-{secrets.token_hex(4)}.jsonl"
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            path.touch(0o600)
            self._current[name] = path
        with open(path, "ab", buffering=0) as file:
            before = file.tell()
            try:
                if file.write(line) != len(line):
                    raise OSError("the disk is full")
            except OSError:
                # Half a line, or a file without any, would make the whole record unreadable.
                file.truncate(before) if before else path.unlink()
                raise
        self._room -= len(line)

    def _make_room(self) -> None:
        """Deletes the oldest of the record's own files, until `_room` more bytes fit."""
        sizes = {}
        for path in self.folder.glob(f"*/{traffic.FILES}"):
            with contextlib.suppress(FileNotFoundError):  # Another server may share the folder.
                sizes[path] = path.stat().st_size
        total = sum(sizes.values())
        for path in sorted(sizes, key=lambda path: path.name):
            if total + self._room <= self.most_bytes:
                break
            path.unlink(missing_ok=True)
            total -= sizes[path]


def _inputs(sample: Sample) -> list[dict[str, Any]]:
    """Returns each row's inputs by role. Of a `tf.Example`, other features are not kept."""
    key = _EXAMPLE_INPUTS.get(sample.signature)
    if key is None or set(sample.feeds) != {key}:
        columns = map(plain, sample.feeds.values())
        return [dict(zip(sample.feeds, row, strict=True)) for row in zip(*columns, strict=True)]
    examples = (example_pb2.Example.FromString(own).features.feature for own in sample.feeds[key])
    return [{role: _value(own[role]) for role in sample.roles} for own in examples]


def _value(feature: Any) -> Any:
    kind = feature.WhichOneof("kind")
    values = list(getattr(feature, kind).value) if kind else [math.nan]
    values = [own.decode(errors="replace") if isinstance(own, bytes) else own for own in values]
    return values[0] if len(values) == 1 else values


def _cut(values: list[Any]) -> list[Any]:
    return [own[:LONGEST_TEXT] if isinstance(own, str) else own for own in values]
