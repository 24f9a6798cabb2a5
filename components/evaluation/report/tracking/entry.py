"""Describes a finished run in MLflow's terms: parameters, metrics, tags and artifacts."""

import hashlib
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from components.evaluation.report.run_record import RunRecord
from schemas.artifacts.results import REPORT_FILE
from schemas.spec.root import Spec

_KEY = re.compile(r"[\w-]{1,60}")
"""What MLflow takes as one part of a dotted key."""


def describe(spec: Spec, record: RunRecord, report: str) -> dict[str, Any]:
    """Returns what `upload.py` sends to the server.

    Args:
        spec: The run's spec. Its `runtime` section is left out, as it may hold credentials.
        record: What the run's steps stored.
        report: The text of the HTML report.
    """
    values = spec.model_dump(mode="json", exclude={"runtime": True, "model": spec.idle_keys})
    # A promotion pushes the same run, and MLflow lets no parameter change.
    del values["push"]["enabled"]
    parameters = dict(_flattened(values))
    metrics = {_metric_key(name): x for name, x in _metrics(record) if math.isfinite(x)}
    curves = {
        _metric_key(f"curves/{name}"): [point for point in points if math.isfinite(point[1])]
        for name, points in record.training.curves.items()
    }
    verdict = record.verdict.model_dump(include={"blessed", "checks"})
    return {
        "name": spec.name,
        "identity": _identity(parameters, record),
        "parameters": parameters,
        "metrics": metrics,
        "curves": curves,
        "tags": _tags(record),
        "artifacts": {
            REPORT_FILE: report,
            "spec.yaml": yaml.safe_dump(values, sort_keys=False, allow_unicode=True),
            "verdict.json": json.dumps(verdict | {"warnings": record.warnings}, indent=1),
        },
    }


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yields dotted keys. A list, or a mapping whose keys MLflow would refuse, stays as JSON."""
    for name, value in values.items():
        if isinstance(value, dict) and all(map(_KEY.fullmatch, value)):
            yield from _flattened(value, f"{prefix}{name}.")
        elif value not in (None, []):
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield prefix + name, text


def _metrics(record: RunRecord) -> Iterator[tuple[str, float]]:
    evaluation, training = record.evaluation, record.training
    groups: dict[str, Mapping[str, float]] = {
        "": evaluation.metrics,
        "validation/": training.validation,
        "costs/": evaluation.costs,
        "rows/": record.examples.rows | {"rejected": record.examples.rejected},
        "train/": {
            "steps": training.steps,
            "seconds": training.seconds,
            "learning_rate": training.learning_rate,
        },
        "gate/": {"blessed": record.verdict.blessed},
    }
    for prefix, values in groups.items():
        yield from ((prefix + name, float(value)) for name, value in values.items())


def _metric_key(name: str) -> str:
    return re.sub(r"[^\w/-]", "_", name.replace("@", "_at_"))


def _tags(record: RunRecord) -> dict[str, str]:
    version, training = record.push.version, record.training
    failed = [check.reason for check in record.verdict.checks if not check.passed]
    tags = {
        "verdict": "passed" if record.verdict.blessed else "refused",
        "failed_checks": "\n".join(failed) or "none",
        "pushed": version,
        "version": version and os.path.basename(version),
        "baseline": record.baseline,
        "recipe": training.recipe,
        "training": training.summary,
        "code": record.push.lineage.get("code"),
    }
    return {f"weft.{name}": value for name, value in tags.items() if value}


def _identity(parameters: Mapping[str, str], record: RunRecord) -> str:
    """Returns a digest that a repeat or a promotion shares with its run, and no other training."""
    # The training manifest holds the seconds that the training took.
    parts = [parameters, record.examples.files, record.training.as_json()]
    parts.append({name: f"{value:.6g}" for name, value in record.evaluation.metrics.items()})
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
