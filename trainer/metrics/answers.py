"""F1 and exact match of answers, as the script of SQuAD 2.0 defines them, from 0 to 1."""

import collections
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from schemas.spans import Annotation, Span
from trainer.metrics.base import Metrics
from trainer.metrics.marks import Marked, Marks, excerpts

NO_ANSWER = "(no answer)"
_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


class AnswerMetrics(Metrics):
    """A question's observation is its F1, its exact match, and whether it has no answer.

    Validation observes windows. `of_units` then judges each question as the export would, with
    the threshold that it would get.
    """

    def __init__(self, names: Sequence[str], may_decline: bool = False) -> None:
        super().__init__(names)
        self._may_decline = may_decline

    def observe(self, targets: Mapping[str, Any], answers: Mapping[str, np.ndarray]) -> np.ndarray:
        """Returns each window's question, its two logits, and the observation of its best span."""
        count = len(targets["weight"])
        texts, stored = (_texts(targets[name], count) for name in ("characters", "expected"))
        starts, ends = (answers[name] - targets["origin"] for name in ("starts", "ends"))
        judged = [
            judge(text[max(start, 0) : max(end, 0)], _expected(own))
            for text, start, end, own in zip(texts, starts, ends, stored, strict=True)
        ]
        logits = answers["logits"], answers["null_logits"]
        return np.column_stack([targets["question"].astype(float), *logits, judged])

    def of_units(self, observations: np.ndarray) -> np.ndarray:
        asked = questions(observations)
        threshold = best_threshold(asked) if self._may_decline else -np.inf
        return np.where(asked[:, :1] <= threshold, asked[:, 3:], asked[:, 1:])

    def weighted(self, name: str, observations: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return counts @ observations[:, ("f1", "exact_match").index(name)] / counts.sum(1)

    def trivial(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        return {"answering nothing": observations[:, [2, 2, 2]]}


def judge(answer: str, expected: Iterable[str]) -> tuple[float, float, float]:
    """Returns the best F1 and exact match over the expected answers, and whether there is none."""
    words = _words(answer)
    references = [own for own in map(_words, expected) if own] or [[]]
    f1 = max(_f1(words, own) for own in references)
    return f1, float(words in references), float(references == [[]])


def questions(windows: np.ndarray) -> np.ndarray:
    """Returns the lead of each question's best span over no answer, and its observation."""
    ranked = windows[np.lexsort((-windows[:, 1], windows[:, 0]))]
    firsts = np.unique(ranked[:, 0], return_index=True)[1]
    margins = ranked[firsts, 1] - np.minimum.reduceat(ranked[:, 2], firsts)
    return np.column_stack([margins, ranked[firsts, 3:]])


def best_threshold(asked: np.ndarray) -> float:
    """Returns the lead above which answering gives the highest F1, given `questions`.

    It lies midway between two questions' leads. Of equally good ones, it is the nearest to 0.
    """
    levels, ranks = np.unique(asked[:, 0], return_inverse=True)
    gains = np.bincount(ranks, asked[:, 1] - asked[:, 3])
    totals = np.append(np.cumsum(gains[::-1])[::-1], 0)
    edges = np.concatenate([levels[:1] - 2, levels, levels[-1:] + 2])
    best = ((edges[:-1] + edges[1:]) / 2)[totals > totals.max() - 1e-9]
    return float(best[np.abs(best).argmin()])


def examine_answers(
    contexts: Sequence[str], stored: Sequence[str], answers: Mapping[str, np.ndarray]
) -> Marked:
    """Judges an export's answers against the stored annotations of the same rows."""
    given = [own.decode() for own in answers["answer"]]
    expected = list(map(_expected, stored))
    judged = np.array(list(map(judge, given, expected)))
    examined = Marked(
        np.where(np.isfinite(answers["score"])[:, None], judged, np.nan),
        # Of two wrong answers, the surer one is the worse.
        (judged[:, 0] - answers["score"] / 1000).tolist(),
        (judged[:, 1] > 0).tolist(),
        [" | ".join(dict.fromkeys(own)) or NO_ANSWER for own in expected],
        [own or NO_ANSWER for own in given],
    )

    def marks(context: str, own: str, start: int, end: int, is_right: bool | None) -> Marks:
        found = [Span(start, end)] * (end > start)
        truth = [Span(*span[:2]) for span in Annotation.parse(own).spans[:1]]
        return Marks(*excerpts(context, found if is_right else truth, found))

    offsets = answers["start"].tolist(), answers["end"].tolist()
    return examined.with_marks(map(marks, contexts, stored, *offsets, examined.correct))


def _expected(stored: str) -> list[str]:
    return [span.label for span in Annotation.parse(stored).spans]


def _texts(items: tuple[np.ndarray, np.ndarray], count: int) -> list[str]:
    """Returns the text of each of `count` rows, given a batch's code points and their rows."""
    points, rows = items
    splits = np.searchsorted(rows[rows >= 0], np.arange(1, count))
    parts = np.split(points[rows >= 0].astype("<u4"), splits)
    return [own.tobytes().decode("utf-32-le") for own in parts]


def _words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def _f1(words: Sequence[str], reference: Sequence[str]) -> float:
    if not words or not reference:
        return float(words == reference)
    shared = collections.Counter(words) & collections.Counter(reference)
    return 2 * shared.total() / (len(words) + len(reference))
