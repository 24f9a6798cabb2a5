"""What an export costs to serve."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from components.base.exports import ONNX, engine_folder, load_export
from components.versions import store
from schemas.artifacts.index import SEARCH


def measure_costs(export: str, rows: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Times one row at a time. The first call, which prepares the graph, is not counted.

    The size of a SavedModel leaves out the ONNX model that lies in its folder.
    """
    model, times = load_export(export), []
    signature = SEARCH if model.manifest.index else "serving_default"
    for row in [rows[0], *rows]:
        started = time.perf_counter()
        model.answer({role: [value] for role, value in row.items()}, signature)
        times.append(1000 * (time.perf_counter() - started))
    return {
        "latency_ms": float(np.median(times[1:])),
        "latency_p95_ms": float(np.percentile(times[1:], 95)),
        "size_mb": (store.size(export) - store.size(engine_folder(export, ONNX))) / 1e6,
    }
