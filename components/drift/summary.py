"""Puts the findings into words and plain values, for the terminal, JSON and the page."""

import collections
from collections.abc import Sequence
from typing import Any

from components.data.aspects import WORDS, aspect_values, word_bucket
from components.data.strangers import KnownWords
from components.drift.comparison import Finding
from components.drift.reference import REMEDY, Reference
from components.drift.sample import Sample, repeat_key
from schemas.errors import listing, quote
from schemas.roles import Role

_SHOWN = 12
_EXAMPLES, _EXAMPLE_LENGTH = 8, 300
_REPEATED_SHARE = 0.1
_FEW_ROWS = 100


def describe(
    finding: Finding, reference: Reference, sample: Sample, roles: Sequence[Role]
) -> dict[str, Any]:
    """Returns one aspect as `weft drift --json` has it."""
    shares, examples = finding.shares, {}
    role = next((own for own in roles if finding.name.rpartition(" ")[0] == own.name), None)
    if finding.kind == "words" and role:
        shares = _by_word(finding, role, sample)
    elif finding.kind == "names":
        moved = sorted(shares, key=lambda name: -abs(shares[name][1] - shares[name][0]))
        shares = {name: shares[name] for name in moved[:_SHOWN]}
    elif finding.kind == "rate":
        shares = dict([*shares.items()][:1])
        if role:
            texts = [row[role.name] for row in sample.rows]
            examples = _strangers(KnownWords(reference.familiarity[role.name]), texts)
    return {
        "name": finding.name,
        "kind": finding.kind,
        "drifted": finding.drifted,
        **finding.shift._asdict(),
        "summary": _sentence(finding, shares),
        "shares": [{"value": name, "before": a, "now": b} for name, (a, b) in shares.items()],
        **examples,
    }


def warnings(
    findings: Sequence[Finding], reference: Reference, sample: Sample, roles: Sequence[Role]
) -> list[str]:
    """Says what could not be compared, and what the tests cannot see in this sample."""
    said, compared = [], {own.name for own in findings}
    texts = [role.name for role in roles if role.is_text]
    missing = ["strangers"] * any(name not in reference.familiarity for name in texts)
    if compared.isdisjoint(["answers", "scores"]) and (
        sample.answers.labels or sample.answers.scores
    ):
        missing += ["answers", "confidence"] if sample.answers.labels else ["scores"]
    if missing:
        said.append(
            f"Not compared, as this version keeps no reference for them: {listing(missing)}. "
            f"To compare them, {REMEDY}."
        )
    rows = collections.Counter(
        tuple(repeat_key(row[name]) for name in texts) for row in sample.rows
    )
    [(commonest, count)] = rows.most_common(1)
    if texts and count > max(_REPEATED_SHARE * len(sample.rows), 3):
        said.append(
            f"{count / len(sample.rows):.0%} of the rows are one text, {quote(commonest[0])}. Its "
            "repeats are no evidence of drift, and they can hide a drift of the other rows."
        )
    if (len(rows) if texts else len(sample.rows)) < _FEW_ROWS:
        said.append(f"With under {_FEW_ROWS} distinct rows, only a large change shows.")
    return said


def _sentence(finding: Finding, shares: dict[str, tuple[float, float]]) -> str:
    name, (before, now) = next(iter(shares.items()), ("", (0, 0)))
    if finding.kind in ("rate", "confidence"):
        which = f" are {name}" * (finding.kind == "confidence")
        return f"{now:.1%} of the rows{which}, and {before:.1%} before"
    shift = finding.shift
    text = f"{shift.distance:.0%} moved, where chance moves {shift.noise:.0%}"
    if not finding.drifted or not shares:
        return text
    if finding.kind != "words":
        name, (before, now) = max(shares.items(), key=lambda item: item[1][1] - item[1][0])
    bound = "at most " * (finding.kind == "words")
    return f"{text}; {quote(name)} rose from {bound}{before:.1%} to {now:.1%}"


def _by_word(finding: Finding, role: Role, sample: Sample) -> dict[str, tuple[float, float]]:
    """Returns the words that rose most. The reference has only the share of each one's hash."""
    cells = (aspect_values(role, row[role.name])[role.name + WORDS] for row in sample.rows)
    counts = collections.Counter(word for cell in cells for word in cell)
    total = counts.total()
    shares = {word: (finding.shares[word_bucket(word)][0], n / total) for word, n in counts.items()}

    def surprise(word: str) -> float:
        before, now = shares[word]
        return (now - before) / (now + before) ** 0.5

    risen = sorted(shares, key=surprise, reverse=True)[:_SHOWN]
    return {word: shares[word] for word in risen if shares[word][1] > shares[word][0]}


def _strangers(known: KnownWords, texts: Sequence[str]) -> dict[str, Any]:
    distinct = list(dict.fromkeys(texts))
    words = collections.Counter(word for text in distinct for word in known.unknown(text))
    found = [text for text in distinct if known.is_stranger(text)]
    chosen = found[:: max(len(found) // _EXAMPLES, 1)][:_EXAMPLES]
    return {
        "unknown_words": dict(words.most_common(2 * _SHOWN)),
        "examples": [text[:_EXAMPLE_LENGTH] for text in chosen],
    }
