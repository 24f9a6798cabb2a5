"""The spec's `export` section."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import NonNegativeFloat, field_validator, model_validator

from schemas.errors import Problem, listing
from schemas.sections.base import Section

Precision = Literal["float32", "int8"]
ONNX_TASKS = ("classify", "regress", "rerank", "retrieve", "tag", "answer")
USUAL_DROP = 0.01


class Export(Section):
    onnx: Precision | None = None
    """Adds an ONNX model in this precision to the version, for `--engine onnx`."""
    max_drop: NonNegativeFloat | None = None
    """How much worse than the SavedModel it may be. By default a point, and not significantly."""

    @field_validator("onnx", mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return given.lower() if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_a_subject(self) -> "Export":
        if self.max_drop is not None and not self.onnx:
            raise ValueError("`max_drop` limits an ONNX model. Add `onnx: int8`, or remove it.")
        return self

    def misfits(self, task: str) -> Iterator[Problem]:
        """Yields a problem if a task of this type cannot be exported as the section asks."""
        if self.onnx and task not in ONNX_TASKS:
            message = f"is for the tasks {listing(ONNX_TASKS)}, not for {task}. Remove it."
            yield Problem(message, key=("export", "onnx"))
