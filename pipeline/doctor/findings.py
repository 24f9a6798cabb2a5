"""One line of the doctor's report, and the report as text."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from schemas.errors import InputError, RunError, counted, printable
from trainer.io.stores.bucket import without_password

Status = Literal["info", "ok", "warning", "fault"]
MARKS: dict[Status, str] = {"info": " ", "ok": "✓", "warning": "!", "fault": "✗"}


@dataclass
class Finding:
    """A fact about the machine or a spec. Its text is fit to be pasted into a public report."""

    name: str
    status: Status
    text: str

    def __post_init__(self) -> None:
        self.text = without_password(self.text)


def guarded(name: str, check: Callable[[], Iterable[Finding]]) -> list[Finding]:
    """Returns a check's findings, and a fault if it raises. A broken machine gets a report too."""
    found: list[Finding] = []
    try:
        for finding in check():
            found.append(finding)
    except (InputError, RunError) as error:
        found.append(Finding(name, "fault", str(error)))
    except Exception as error:
        found.append(Finding(name, "fault", f"{type(error).__name__}: {error}"))
    return found


def as_text(findings: Sequence[Finding]) -> str:
    """Returns a line for each finding, and a last one that counts the faults and warnings."""
    width = max(len(own.name) for own in findings) + 2
    lines = [
        f"{MARKS[own.status]} {own.name:<{width}}{line}" if not number else f"  {'':{width}}{line}"
        for own in findings
        for number, line in enumerate(map(printable, own.text.splitlines()))
    ]
    counts = {kind: sum(own.status == kind for own in findings) for kind in ("fault", "warning")}
    found = " and ".join(counted(count, kind) for kind, count in counts.items() if count)
    return "\n".join([*lines, "", f"Found {found or 'no fault'}."])
