"""The JSON files that describe what a step stored."""

import math
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, PlainSerializer, model_validator

from schemas.artifacts.calibration import Calibration
from schemas.artifacts.formats import VERSIONS, check_version
from schemas.artifacts.index import IndexDescription, Stemming
from schemas.errors import counted, listing
from schemas.roles import ID, Role
from schemas.sections.data import FileLayout
from schemas.sections.export import Precision
from schemas.tasks import StoredTask

Measured = Annotated[
    float,
    BeforeValidator(lambda value: math.nan if value is None else value),
    PlainSerializer(lambda value: None if math.isnan(value) else value),
]
"""An undefined metric is NaN in memory and null in JSON."""


class Manifest(BaseModel):
    file_name: ClassVar[str]
    kind: ClassVar[str]
    format_version: int = 0

    @model_validator(mode="before")
    @classmethod
    def _stamp(cls, given: Any) -> Any:
        version = given.get("format_version", VERSIONS[cls.kind])
        return {**given, "format_version": check_version(cls.kind, version)}

    def as_json(self) -> str:
        return self.model_dump_json(indent=1)


class ExamplesManifest(Manifest):
    file_name = "examples.json"
    kind = "examples"

    read: int
    rejected: int
    rows: dict[str, int]
    """Rows used, by split."""
    unit: str = "rows"
    """What `rows` counts."""
    synthetic: list[str] = []
    """The splits whose queries were made from the documents."""
    files: dict[str, str]
    """Each file's SHA-256."""
    warnings: list[str]

    @property
    def summary(self) -> str:
        splits = ", ".join(f"{count:,} {split}" for split, count in self.rows.items())
        text = f"{self.read:,} rows read, {self.rejected:,} rejected; {splits} {self.unit}"
        if not self.synthetic:
            return text
        made = "all" if self.rows.keys() <= {*self.synthetic} else " and ".join(self.synthetic)
        return f"{text} ({made} synthetic)"


class CorpusManifest(Manifest):
    """Describes the corpus of a search task, whose examples are queries."""

    file_name = "corpus.json"
    kind = "examples"

    documents: list[int]
    """The number of documents in each shard of the corpus."""
    has_own_lists: bool
    """Whether the data are flat rows that include documents that are not relevant."""
    rankers: dict[str, str] = {}
    """By split, what ranked the candidates."""
    synthetic: list[str] = []
    """The splits whose queries were made from the documents."""


class PassagesManifest(Manifest):
    file_name = "passages.json"
    kind = "records"

    files: list[str]
    documents: int
    windows: int
    stemming: Stemming
    corpus: str = ""
    """A digest of the documents' ids and texts."""
    warnings: list[str] = []


class IndexManifest(Manifest):
    """What the Indexer has chosen and done."""

    file_name = "index.json"
    kind = "results"

    encoder: str
    """The key of the encoder whose vectors are served."""
    keeps_training: bool
    """False if the adapted encoder did not win, so that the one it started from is served."""
    dense_weight: float
    untrained_weight: float | None = None
    """The same for the encoder before training, if there are two encoders."""
    notes: list[str]
    warnings: list[str] = []


class RecordsManifest(Manifest):
    file_name = "records.json"
    kind = "records"

    rows: dict[str, int]
    warnings: list[str]


class VectorsManifest(Manifest):
    file_name = "vectors.json"
    kind = "checkpoint"

    words: list[str]
    size: int


class WarmStart(BaseModel):
    """The names of the variables, grouped by where their initial values came from."""

    loaded: list[str] = []
    new: list[str] = []
    unused: list[str] = []
    moments: int = 0
    """The number of variables whose Adam moments were loaded too."""
    step: int = 0

    @property
    def summary(self) -> str:
        if not self.loaded:
            return f"{len(self.new)} variables, all new"
        layers = dict.fromkeys(name.partition("/")[0] for name in self.new)
        new = f"{len(self.new)} new" + (f" ({listing(layers)})" if layers else "")
        state = f"; Adam's moments of {self.moments} at step {self.step:,}" if self.moments else ""
        return f"{len(self.loaded)} variables loaded, {new}, {len(self.unused)} unused{state}"


class TrainingManifest(Manifest):
    file_name = "training.json"
    kind = "results"

    steps: int
    planned_steps: int
    best_step: int
    resumed_after: int = 0
    examples: int
    words: int = 0
    """The number of words trained on. Only a language model counts them."""
    seconds: float
    """The time spent in training steps, including tracing and excluding validation."""
    devices: str = "1 CPU"
    precision: str
    learning_rate: float
    validation: dict[str, Measured]
    """The metrics of the exported checkpoint."""
    warm_start: WarmStart
    curves: dict[str, list[tuple[int, Measured]]]
    """Steps and values of the training loss, and of the monitored validation metric."""
    recipe: str = ""
    """What the Trainer chose where the spec left it open, in words."""
    warnings: list[str] = []

    @property
    def examples_per_second(self) -> float:
        return self.examples / self.seconds if self.examples else 0.0

    @property
    def summary(self) -> str:
        if not self.steps:
            return "no steps"
        text = f"{counted(self.steps, 'step')} in {self.precision} on {self.devices}, "
        count, unit = (self.words, "words") if self.words else (self.examples, "examples")
        text += f"{count / self.seconds:,.0f} {unit} a second"
        if self.resumed_after:
            text += f"; resumed after step {self.resumed_after:,}"
        if self.steps < self.planned_steps:
            text += "; stopped early"
        if self.best_step < self.steps:
            text += f"; exported step {self.best_step:,}, the best in validation"
        return text


class ExportManifest(Manifest):
    file_name = "assets.extra/weft.json"
    kind = "export"

    task: StoredTask
    inputs: list[Role]
    ids: list[Role] = [ID]
    """The columns that `weft predict` passes through."""
    padded: dict[str, str] = {}
    """For each answer whose rows are padded to one width, the answer that gives their lengths."""
    listed: dict[str, dict[str, str]] = {}
    """The lists of objects that `weft predict` makes of padded answers, as `field: answer`."""
    explains: bool = False
    outputs: list[str]
    """The outputs of `serving_default`, the main one first."""
    layout: FileLayout
    """How the training files were read, which is how `weft predict` reads too."""
    vocabularies: dict[str, list[str]]
    """For each category role, its names in the order of the outputs."""
    yardstick: dict[str, str] = {}
    """Whatever must be equal in two versions for their metrics to be comparable, by name."""
    calibration: Calibration | None = None
    """For a classifier: its temperature and thresholds. Earlier exports have none."""
    index: IndexDescription | None = None
    """For a version that answers `search`: what its index holds."""
    onnx: Precision | None = None
    """The precision of its ONNX model, if it has one."""

    @property
    def answer_keys(self) -> list[str]:
        """The keys of an answer of `weft predict`, in which each list stands for its outputs."""
        fields = [name for own in self.listed.values() for name in own.values()]
        gone = {*fields, *(self.padded[name] for name in fields)}
        return [*self.listed, *(name for name in self.outputs if name not in gone)]


class Check(BaseModel):
    passed: bool
    reason: str


class Verdict(Manifest):
    file_name = "verdict.json"
    kind = "results"

    blessed: bool
    checks: list[Check]

    @classmethod
    def of(cls, checks: list[Check]) -> "Verdict":
        return cls(blessed=all(check.passed for check in checks), checks=checks)
