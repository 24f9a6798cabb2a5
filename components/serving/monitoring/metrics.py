"""The server's Prometheus metrics."""

import collections
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import generate_latest

from components.serving.monitoring.answers import main_answers
from components.serving.monitoring.exchange import Exchange

PATH = "/monitoring/prometheus/metrics"
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_ROWS = (1, 2, 4, 8, 16, 32, 64)
_CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)
_RETIRED_KEPT = 2
"""How many of each model's earlier versions keep their series, so that none is lost unscraped."""

Key = tuple[str, int | None]
"""A model's name and a version's number."""


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._series: dict[Key, dict[tuple[Any, ...], Any]] = collections.defaultdict(dict)

        def define(kind: Any, name: str, text: str, *labels: str, **options: Any) -> Any:
            names = ("model", "version", *labels)
            return kind(f"weft_{name}", text, names, registry=self._registry, **options)

        self._requests = define(
            Counter, "requests", "Requests, by status code.", "protocol", "method", "code"
        )
        self._seconds = define(
            Histogram,
            "request_seconds",
            "The time from the start of an answered request to the end of its answer.",
            "signature",
            buckets=_SECONDS,
        )
        self._rows = define(Counter, "rows", "Rows answered.", "signature")
        self._batches = define(Histogram, "batch_rows", "Rows in each batch.", buckets=_ROWS)
        self._queue = define(Gauge, "queue_rows", "Rows accepted and not yet answered.")
        self._available = define(Gauge, "version_available", "1 for a version in service.")
        self._answers = define(Counter, "answers", "Rows by the label that they got.", "label")
        self._abstentions = define(Counter, "abstentions", "Rows on which the model abstained.")
        self._confidence = define(
            Histogram, "confidence", "The confidence of each row.", buckets=_CONFIDENCES
        )
        self._bytes = Gauge(
            "weft_bytes_in_flight", "Bytes held for clients.", ["kind"], registry=self._registry
        )
        self.lost_lines = Counter(
            "weft_lost_lines",
            "Lines of the access log or the record that could not be written.",
            ["file"],
            registry=self._registry,
        )

    def follow_bytes(self, kind: str, read: Callable[[], float]) -> None:
        self._bytes.labels(kind).set_function(read)

    def count_request(self, exchange: Exchange) -> None:
        key = exchange.model, exchange.version
        self._of(key, self._requests, exchange.protocol, exchange.method, exchange.code.name).inc()
        if exchange.signature and exchange.code.name == "OK":
            self._of(key, self._seconds, exchange.signature).observe(exchange.seconds)
            self._of(key, self._rows, exchange.signature).inc(exchange.rows)

    def count_batch(self, key: Key, rows: int) -> None:
        self._of(key, self._batches).observe(rows)

    def count_answers(
        self, key: Key, known: Collection[bytes], outputs: Mapping[str, np.ndarray]
    ) -> None:
        """Counts a classifier's answers. Only `known` labels count, as others may be any text."""
        answers = main_answers(outputs)
        if not known or "label" not in answers:
            return
        # A row of a multi-label model counts once for each of its labels.
        chosen = outputs["labels"].ravel() if "label_count" in answers else answers["label"]
        for label, count in collections.Counter(chosen.tolist()).items():
            if label in known:
                self._of(key, self._answers, label.decode()).inc(count)
        if "abstained" in answers:
            self._of(key, self._abstentions).inc(int(answers["abstained"].sum()))
        for value in answers["confidence"].tolist() if "confidence" in answers else ():
            self._of(key, self._confidence).observe(value)

    def set_versions(self, queued: Mapping[Key, int]) -> None:
        """Takes the queued rows of each version in service, and forgets long retired ones."""
        retired: dict[str, int] = collections.Counter()
        for key in reversed(list(self._series)):
            if key[1] is not None and key not in queued:
                retired[key[0]] += 1
                self._of(key, self._available).set(0)
                self._of(key, self._queue).set(0)
                if retired[key[0]] > _RETIRED_KEPT:
                    for metric, *labels in self._series.pop(key):
                        metric.remove(*key, *labels)
        for key, rows in queued.items():
            self._of(key, self._available).set(1)
            self._of(key, self._queue).set(rows)

    def page(self) -> bytes:
        return generate_latest(self._registry)

    def _of(self, key: Key, metric: Any, *labels: str) -> Any:
        own, series = self._series[key], (metric, *labels)
        if series not in own:
            own[series] = metric.labels(key[0], "" if key[1] is None else key[1], *labels)
        return own[series]
