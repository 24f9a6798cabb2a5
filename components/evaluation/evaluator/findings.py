"""The rows that tell most about a model: its worst, and those that the baseline differs on."""

import collections
import heapq
import math
import sys

from components.evaluation.scorer.units import Unit
from schemas.artifacts.results import Case, Findings
from schemas.roles import Role

SHOWN = 20


class _Lowest:
    def __init__(self) -> None:
        self.count = 0
        self._heap: list[tuple[float, int, Case]] = []

    def offer(self, key: float, unit: Unit, before: Unit | None) -> None:
        self.count += 1
        fields = {name: getattr(unit, name) for name in ("id", "inputs", "expected", "answered")}
        case = Case(**fields, before=before and before.answered)
        if unit.marks:
            sides = {"expected": unit.marks.expected, "answered": unit.marks.answered}
            sides |= {"before": before.marks.answered} if before and before.marks else {}
            case.excerpts = {side: [(*part,) for part in own] for side, own in sides.items()}
        entry = (math.inf if math.isnan(key) else -key, -self.count, case)
        (heapq.heappush if len(self._heap) < SHOWN else heapq.heappushpop)(self._heap, entry)

    def cases(self) -> list[Case]:
        return [case for *_, case in sorted(self._heap, reverse=True)]


class Finder:
    """Sees each unit once, and keeps only a few."""

    def __init__(self, label: Role | None) -> None:
        self._kind = label and label.kind
        self.labels: list[str] = []
        """Each unit's true one."""
        self._worst, self._broken, self._mended = _Lowest(), _Lowest(), _Lowest()
        self._confusion: collections.Counter[tuple[str, str]] = collections.Counter()

    def see(self, unit: Unit, before: Unit | None) -> None:
        if not unit.correct:
            self._worst.offer(unit.merit, unit, before)
        if before and unit.correct is not None and unit.correct != before.correct:
            flipped = self._mended if unit.correct else self._broken
            flipped.offer(-abs(unit.merit - before.merit), unit, before)
        if self._kind in ("category", "categories"):
            self.labels.append(sys.intern(unit.expected))
        if self._kind == "entities" and unit.marks:
            names = (label for label, _, actual, _ in unit.marks.counts if actual)
            self.labels.append(sys.intern("\n".join(names)))
        if self._kind in ("category", "binary"):
            self._confusion[unit.expected, unit.answered] += 1

    def findings(self) -> Findings:
        return Findings(
            worst=self._worst.cases(),
            broken=self._broken.cases(),
            mended=self._mended.cases(),
            broken_count=self._broken.count,
            mended_count=self._mended.count,
            confusion=[(*pair, count) for pair, count in sorted(self._confusion.items())],
        )
