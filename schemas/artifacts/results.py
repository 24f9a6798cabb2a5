"""What the steps that profile, score and evaluate store."""

import math
import os
from typing import Any

from pydantic import BaseModel

from schemas.artifacts.calibration import Calibration
from schemas.artifacts.manifests import Check, Manifest, Measured
from schemas.artifacts.reference import Familiarity
from schemas.sections.export import Precision
from schemas.tasks.base import Better

REPORT_FILE = "report.html"


class Baseline(BaseModel):
    """The version that a candidate is compared with."""

    folder: str
    digest: str
    obstacle: str | None = None
    """Why no comparison could be made."""

    @property
    def name(self) -> str:
        return f"version {os.path.basename(self.folder)}"


class ScoresManifest(Manifest):
    file_name = "scores.json"
    kind = "results"

    is_scored: bool = True
    baseline: Baseline | None = None
    vocabularies: dict[str, list[str]] = {}
    costs: dict[str, float] = {}
    unit: str | None = None
    """What was scored, if not what ExampleGen counted."""
    sample: list[dict[str, Any]] = []
    """The raw inputs that were timed."""
    notes: list[str] = []
    warnings: list[str] = []
    run_file: str | None = None
    """For search: the name of the ranking in TREC form, beside this file."""
    renames: dict[str, str] = {}
    """For a baseline: today's name of each label that has another, and "" for a retired one."""
    references: dict[str, str] = {}
    """For the ReferenceScorer: the sub-folder with each reference's scores, by its title."""
    checks: list[Check] = []
    """For a baseline: what the gate must know of how its index differs from the candidate's."""


class Estimate(BaseModel):
    """A value with its 95% interval, where one was computed."""

    value: Measured
    low: Measured | None = None
    high: Measured | None = None


class Comparison(BaseModel):
    candidate: Estimate
    baseline: Measured | None = None
    change: Estimate | None = None
    """The candidate's value minus the baseline's."""


class Slice(BaseModel):
    column: str
    value: str
    rows: int
    metrics: dict[str, Measured]
    baseline_metrics: dict[str, Measured] = {}
    main: Comparison | None = None


class LabelResult(BaseModel):
    """How well one label is answered, over all eval rows."""

    label: str
    rows: int
    """The number of eval rows that have the label, or of its entities."""
    precision: Comparison
    recall: Comparison
    f1: Comparison


class CrossValidation(BaseModel):
    """The main metric of the out-of-fold predictions."""

    metric: str
    estimate: Estimate
    rows: int

    @property
    def summary(self) -> str:
        own = self.estimate
        interval = "" if own.low is None else f" (95% interval {own.low:.4f} to {own.high:.4f})"
        return f"{self.metric} {own.value:.4f}{interval} on {self.rows:,} out-of-fold rows"


class OnnxResults(BaseModel):
    """How the ONNX model did on the eval rows."""

    precision: Precision
    comparisons: dict[str, Comparison]
    """By metric, with the SavedModel as the baseline."""
    costs: dict[str, float]
    changed: int | None = None
    """For a task with labels: how many rows it answers otherwise than the SavedModel."""

    def summary(self, saved_model: dict[str, float]) -> str:
        """Returns the costs in words, beside the SavedModel's."""
        ours, theirs = (
            f"{own['latency_ms']:.1f} ms a row and {own['size_mb']:,.1f} MB"
            for own in (self.costs, saved_model)
        )
        return f"in {self.precision}, {ours}; the SavedModel takes {theirs}"


class EvaluationManifest(Manifest):
    file_name = "evaluation.json"
    kind = "results"

    rows: int
    unit: str | None = None
    metrics: dict[str, Measured]
    baseline_metrics: dict[str, Measured] = {}
    comparisons: dict[str, Comparison] = {}
    slices: list[Slice]
    labels: list[LabelResult] = []
    references: dict[str, dict[str, Measured]] = {}
    """The metrics of the trivial answers, of BM25 and of the untrained encoder, by title."""
    is_trivial: bool = False
    """Whether the model fails to beat the trivial answer."""
    baseline: Baseline | None = None
    costs: dict[str, float] = {}
    baseline_costs: dict[str, float] = {}
    cross_validation: CrossValidation | None = None
    calibration: Calibration | None = None
    onnx: OnnxResults | None = None
    reliability: list[tuple[float, float, int]] = []
    """For each bin of confidence: the mean confidence, the accuracy and the number of rows."""
    accuracy_by_coverage: list[tuple[float, float, float]] = []
    """Confidence thresholds, each with the share of rows that reach it and their accuracy."""
    notes: list[str] = []
    warnings: list[str] = []

    def weakest_first(self, metric: str, better: Better) -> dict[str, list[Slice]]:
        """Returns the slices of each column, from the worst to the best by `metric`."""

        def merit(item: Slice) -> float:
            value = item.metrics[metric] * (1 if better == "higher" else -1)
            return -math.inf if math.isnan(value) else value

        columns: dict[str, list[Slice]] = {item.column: [] for item in self.slices}
        for item in sorted(self.slices, key=merit):
            columns[item.column].append(item)
        return columns


class Case(BaseModel):
    """One row, as the report shows it."""

    id: str
    inputs: dict[str, str]
    expected: str
    answered: str
    before: str | None = None
    """The baseline's answer."""
    explained: str | None = None
    """The label or output that `saliency` is of."""
    saliency: dict[str, list[tuple[str, float]]] = {}
    """By role, the shown text in parts, each with its saliency from -1 to 1."""
    excerpts: dict[str, list[tuple[str, str, str]]] = {}
    """For `expected`, `answered` and `before`: a text's parts, each with a verdict and a label."""


class Findings(Manifest):
    file_name = "findings.json"
    kind = "results"

    worst: list[Case]
    broken: list[Case]
    mended: list[Case]
    broken_count: int
    mended_count: int
    confusion: list[tuple[str, str, int]]
    """How many rows have each label and each answer. Empty for a task without labels."""


class Tracking(Manifest):
    """Lies beside the report of a run that has `runtime.mlflow`."""

    file_name = "tracking.json"
    kind = "results"

    url: str | None = None
    """The run's page in MLflow, or None if it could not be logged."""
    warnings: list[str] = []


Counts = dict[str, int]


class Profile(Manifest):
    file_name = "profile.json"
    kind = "results"

    splits: dict[str, dict[str, Counts]]
    """By split and aspect, such as "text length", how often each value occurs."""
    shared_rows: int
    """The number of eval rows whose inputs also occur in a training row."""
    warnings: list[str] = []
    """What `weft audit` would find without a model."""
    familiarity: dict[str, Familiarity] = {}
    """By text role, what tells a stranger from the training rows."""
