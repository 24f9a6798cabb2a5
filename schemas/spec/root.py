"""The spec: everything that one YAML file says about a pipeline."""

from typing import Any

from pydantic import Field, ValidationInfo, field_validator, model_validator

from schemas.artifacts.formats import VERSIONS, check_version
from schemas.sections.base import Location, Names, Section
from schemas.sections.data import Data
from schemas.sections.export import Export
from schemas.sections.gate import AnyRule, metric_rules
from schemas.sections.model import ENCODER_KEYS, Model
from schemas.sections.runtime import Runtime
from schemas.sections.train import Train
from schemas.sections.tune import Tune
from schemas.spec import tuning
from schemas.tasks import AnyTask, options_class
from schemas.tasks.search import MAX_DEPTH

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"


class Evaluate(Section):
    slices: Names = Field(default=[])
    """Columns of the eval data, or `text_length`. Metrics are also reported for each value."""
    depth: int | None = Field(default=None, ge=1, le=MAX_DEPTH)
    """Candidates per query: by default 100 (`rerank`), 1000 (`retrieve`) or 30 (`multimodal`)."""


class Push(Section):
    to: Location
    """The folder of numbered versions. By default `serving/<name>` beside the spec."""
    enabled: bool = True
    """If false, as with `weft run --no-push`, a model is judged but left for `weft promote`."""


class Spec(Section):
    version: int = VERSIONS["spec"]
    """The version of the spec's format."""
    name: str = Field(pattern=NAME_PATTERN)
    """Letters, digits, `_`, `.` and `-`. Names the pipeline, its work folder and its model."""
    task: AnyTask
    """What to learn: a task's name, or a mapping of its `type` and options."""
    data: Data
    """The files to read, and how they are split."""
    model: Model = Model()
    """The encoder, and how it reads a row."""
    train: Train = Train()
    """The optimizer, the schedule, and when to stop."""
    tune: Tune | None = None
    """Settings to search for. Without it, there is one training."""
    export: Export = Export()
    """What a version holds besides the SavedModel. Changing it does not retrain."""
    evaluate: Evaluate = Evaluate()
    """What is measured beyond the task's metrics."""
    gate: list[AnyRule] = Field(default=[])
    """Rules that a model must all meet. If there are none, it must not be significantly worse."""
    push: Push = Field(default={}, validate_default=True)
    """Where a model that passes the gate is pushed."""
    runtime: Runtime = Runtime()
    """Devices, Beam's runner and the cluster."""

    @property
    def extra_metrics(self) -> list[str]:
        """The metrics that the spec names and that its task does not report by default."""
        named = [
            self.train.monitor,
            *(r.metric for r in metric_rules(self.gate) if r.label is None),
        ]
        return sorted({name for name in named if name and name not in self.task.reported})

    @property
    def idle_keys(self) -> set[str]:
        """The keys of `model` that the task does not use."""
        return set() if self.task.has_encoder else set(ENCODER_KEYS)

    @model_validator(mode="before")
    @classmethod
    def _task_defaults(cls, given: Any, info: ValidationInfo) -> Any:
        folder = info.context and info.context["folder"]
        task = options_class(given.get("task"), folder) if isinstance(given, dict) else None
        model = task and (given.get("model") or {})
        if task and isinstance(model, dict) and (implied := task.implied(model)):
            own = {"type": given["task"]} if isinstance(given["task"], str) else given["task"]
            if isinstance(own, dict):
                unset = {key: value for key, value in implied.items() if own.get(key) is None}
                given = {**given, "task": own | unset}
        data = given["data"] if task and isinstance(given.get("data"), dict) else {}
        written = given["task"] if task and isinstance(given["task"], dict) else {}
        sections = task.defaults_for(data) | task.defaults_under(written) if task else {}
        for name, defaults in sections.items():
            if isinstance(section := given.get(name) or {}, dict):
                chosen = {key: value for key, value in section.items() if value is not None}
                given = {**given, name: defaults | chosen}
        return given

    @model_validator(mode="after")
    def _at_first_trial(self, info: ValidationInfo) -> "Spec":
        # Steps validate the spec again, without a context, once this has been done.
        return tuning.at_first_trial(self, info.context) if self.tune and info.context else self

    @field_validator("data")
    @classmethod
    def _validation_by_size(cls, data: Data, info: ValidationInfo) -> Data:
        # Not in the task's `defaults`, which would hide the validation files of a folder of splits.
        is_classify = "task" in info.data and info.data["task"].type == "classify"
        is_unset = "validation" not in data.model_fields_set
        return data.model_copy(update={"validation": "auto"}) if is_classify and is_unset else data

    @field_validator("version")
    @classmethod
    def _readable(cls, version: int) -> int:
        return check_version("spec", version)

    @field_validator("push", mode="before")
    @classmethod
    def _beside_the_spec(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, dict) and given.get("to") is None:
            return {**given, "to": f"serving/{info.data.get('name')}"}
        return given
