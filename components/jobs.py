"""Runs one function over pieces of work in Beam, and brings back what each call reports.

Nothing crosses a shuffle but the pieces' descriptions, because Beam's local runner holds a shuffle
in memory. Reports travel as files, because some runners have no metrics.
"""

import os
import pickle
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import apache_beam as beam
import tensorflow as tf

from schemas.errors import InputError
from trainer import storage

Piece = TypeVar("Piece")
Report = TypeVar("Report")


def map_pieces(
    pipeline: beam.Pipeline, work: Callable[[Piece], Report], pieces: Sequence[Piece], scratch: str
) -> list[Report]:
    """`work` must be idempotent. An `InputError` that it raises is raised here, unwrapped."""
    if not pieces:
        return []
    folder = os.path.join(scratch, f".reports-{uuid.uuid4().hex}")
    tf.io.gfile.makedirs(folder)
    paths = [os.path.join(folder, str(index)) for index in range(len(pieces))]
    with pipeline:
        orders = pipeline | beam.Create(zip(pieces, paths, strict=True))
        _ = orders | beam.Map(_report, work)
    reports = [pickle.loads(storage.read_bytes(path)) for path in paths]
    tf.io.gfile.rmtree(folder)
    problems = [
        item for error in reports if isinstance(error, InputError) for item in error.problems
    ]
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return reports


def _report(order: tuple[Any, str], work: Callable[[Any], object]) -> None:
    piece, path = order
    try:
        report = work(piece)
    except InputError as error:
        report = error
    with storage.create_file(path) as file:
        pickle.dump(report, file)
