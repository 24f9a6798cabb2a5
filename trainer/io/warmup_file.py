"""Reads the TFRecord file of a version's warm-up requests, without TensorFlow."""

import os
import struct
from typing import Any

import google_crc32c

from schemas.artifacts.release import WARMUP_FILE
from trainer.io import storage
from trainer.io.serving_protos import prediction_log_pb2

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")


def read_logs(folder: str) -> list[Any]:
    """Returns a version's warm-up records as `PredictionLog`s. It may have none.

    Raises:
        ValueError: If the file is cut short or a checksum is wrong.
    """
    path = os.path.join(folder, WARMUP_FILE)
    content = storage.read_bytes(path) if storage.exists(path) else b""
    logs, position = [], 0
    while position < len(content):
        start = position + _HEADER.size
        try:
            length, of_length = _HEADER.unpack_from(content, position)
            [of_record] = _FOOTER.unpack_from(content, start + length)
        except (struct.error, OverflowError):
            raise ValueError(f"{WARMUP_FILE} is corrupt") from None
        record = content[start : start + length]
        if (of_length, of_record) != (_crc(content[position : position + 8]), _crc(record)):
            raise ValueError(f"{WARMUP_FILE} is corrupt")
        logs.append(prediction_log_pb2.PredictionLog.FromString(record))
        position = start + length + _FOOTER.size
    return logs


def _crc(data: bytes) -> int:
    """Returns the masked CRC-32C that the TFRecord format stores."""
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
