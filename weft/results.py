"""What the API's functions return."""

import html
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Check:
    """One rule of the gate: whether the model met it, and a sentence that says why."""

    passed: bool
    reason: str


@dataclass(frozen=True)
class Verdict:
    """The gate's decision. It is true if the model passed, and prints as one line for each rule.

    Attributes:
        blessed: Whether the model met every rule.
        checks: Each rule's result.
    """

    blessed: bool
    checks: tuple[Check, ...]

    def __bool__(self) -> bool:
        return self.blessed

    def __str__(self) -> str:
        return "\n".join(f"{'✓' if own.passed else '✗'} {own.reason}" for own in self.checks)


class Report(str):
    """The path of a run's HTML report. A notebook displays the report itself.

    Attributes:
        html: The whole page.
    """

    html: str = ""

    def _repr_html_(self) -> str | None:
        # In a frame, the page's styles and the notebook's cannot affect each other.
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        page = html.escape(self.html)
        frame = f'<iframe title="Weft report" sandbox style="{style}" srcdoc="{page}"></iframe>'
        return frame if self.html else None


@dataclass(frozen=True)
class RunResult:
    """How a run ended, whether its model was pushed or refused. A notebook displays its report.

    Attributes:
        pushed: The folder of the version that holds the model, or None if it was not pushed.
        metrics: Each metric on the eval rows. An undefined metric is None.
        verdict: The gate's decision.
        report: The path of the HTML report.
        warnings: What the run warned about.
        details: Everything that `weft run --json` prints.
        is_chief: False on a machine that only helped to train under `TF_CONFIG`. The other fields
            are then empty, since the chief evaluates and pushes.
    """

    pushed: str | None
    metrics: dict[str, float | None]
    verdict: Verdict = field(repr=False)
    report: Report
    warnings: list[str] = field(repr=False)
    details: dict[str, Any] = field(repr=False)
    is_chief: bool = field(default=True, repr=False)

    @classmethod
    def of(cls, reply: dict[str, Any]) -> "RunResult":
        """Returns the result that the worker process has described."""
        details, gate = reply["details"], reply["details"]["gate"]
        report = Report(details["report"])
        report.html = reply["html"]
        checks = tuple(Check(own["passed"], own["reason"]) for own in gate["checks"])
        verdict = Verdict(gate["blessed"], checks)
        return cls(
            details["pushed"], details["metrics"], verdict, report, details["warnings"], details
        )

    @property
    def run(self) -> int | None:
        """The run's number, which `promote` and `compare` take."""
        return self.details.get("run")

    def _repr_html_(self) -> str | None:
        return self.report._repr_html_()


@dataclass(frozen=True)
class CheckResult:
    """A spec that has no problems. It prints as YAML, as `weft check` does.

    Attributes:
        spec: The spec with every default filled in.
        warnings: What is allowed but probably not meant.
        yaml: `spec` as text.
        preview: A few rows of each table as they are read, and the labels with their counts.
    """

    spec: dict[str, Any]
    warnings: list[str]
    yaml: str = field(repr=False)
    preview: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.yaml


@dataclass(frozen=True, repr=False)
class DoctorResult:
    """What `doctor` found. It is true if there is no fault, and prints as `weft doctor` does.

    Attributes:
        findings: Each with a `name`, a `text`, and the `status` info, ok, warning or fault.
        text: The findings as lines of text.
    """

    findings: list[dict[str, str]]
    text: str

    def __bool__(self) -> bool:
        return all(own["status"] != "fault" for own in self.findings)

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class InitResult:
    """The files that `init` wrote. It stands for the spec's path, so `run` accepts it.

    Attributes:
        spec: The path of the spec.
        entry: The path of the entry file for the `tfx` command.
        task: The task that was chosen.
        reads: Which columns the spec reads, in words.
        notes: What was decided and why, and any warnings. A doubt starts with "Unsure".
        preview: A few rows as the spec reads them, and the labels with their counts.
    """

    spec: str
    entry: str
    task: str
    reads: str
    notes: tuple[str, ...] = ()
    preview: str = field(default="", repr=False)

    def __fspath__(self) -> str:
        return self.spec


@dataclass(frozen=True)
class RollbackResult:
    """The version that a rollback put into service.

    Attributes:
        path: Its folder.
        version: Its number, which is new.
        restores: The number of the earlier version whose model it holds.
    """

    path: str
    version: int
    restores: int
