"""Asks the export about the spec's own examples."""

import collections
import re
from collections.abc import Iterator, Mapping

import numpy as np

from components.evaluation.gate import must_find
from components.readers.values import category_names, label_name, role_value
from schemas.artifacts.manifests import Check
from schemas.errors import counted, printable, quote
from schemas.roles import Role
from schemas.sections.data import FileLayout
from schemas.sections.gate import Bounds, MustPass, entity_pairs, is_must_find
from trainer.io.exported import Exported

_FAILURES_SHOWN = 10
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}


def check_examples(rule: MustPass, export: Exported, label: Role | None = None) -> list[Check]:
    faults = [fault for example in rule.examples for fault in _faults(example, export, label)]
    if not faults:
        return [Check(passed=True, reason=f"{counted(len(rule.examples), 'example')} passed")]
    more = len(faults) - _FAILURES_SHOWN
    reasons = faults[:_FAILURES_SHOWN] + [f"and {more:,} more failed examples"] * (more > 0)
    return [Check(passed=False, reason=reason) for reason in reasons]


def _faults(
    example: Mapping[str, str | Bounds], export: Exported, label: Role | None
) -> Iterator[str]:
    if export.manifest.index and is_must_find(example):
        yield from must_find.faults(example, export)
        return
    roles, layout = export.manifest.inputs, export.manifest.layout
    inputs = {role.name: [role_value(role, example[role.name], layout)] for role in roles}
    answers = export.answer(inputs)
    shown = [role for role in roles if role.is_text] or roles
    subject = f"the example {' / '.join(quote(example[role.name]) for role in shown)}"
    for name, wanted in example.items():
        if name in inputs:
            continue
        if name in export.manifest.listed:
            yield from (f"{subject} {own}" for own in _entity_faults(wanted, answers, layout))
            continue
        # Of an output with several values a row, such as ranked candidates, the first counts.
        value = np.ravel(answers[name][0])[0]
        if isinstance(wanted, Bounds):
            low, high = wanted.limits.get("at_least", -np.inf), wanted.limits.get("at_most", np.inf)
            if isinstance(value, bytes) or not low <= value <= high:
                limits = " and ".join(
                    f"{k.replace('_', ' ')} {v:g}" for k, v in wanted.limits.items()
                )
                yield f"{subject} gave {name} {value!s}, which is not {limits}"
        elif name == "label" and label and label.kind == "categories":
            names = category_names(label, role_value(label, wanted, layout))
            if set(names) != {item.decode() for item in answers["labels"][0]} - {""}:
                yield f"{subject} gave label {quote(value.decode())}, not {quote(wanted)}"
        elif isinstance(value, np.bool_):
            if _TRUTHS.get(wanted.lower()) != value:
                yield f"{subject} gave {name} {str(value).lower()}, not {wanted}"
        elif isinstance(value, np.floating) and (found := re.fullmatch(r"-?\d+\.?(\d*)", wanted)):
            if round(float(value), len(found[1])) != float(wanted):
                yield f"{subject} gave {name} {value!s}, which does not round to {wanted}"
        elif (text := value.decode() if isinstance(value, bytes) else str(value)) not in (
            wanted,
            label_name(wanted, layout),
        ):
            yield f"{subject} gave {name} {quote(text)}, not {quote(wanted)}"


def _entity_faults(
    wanted: str | Bounds, answers: Mapping[str, np.ndarray], layout: FileLayout
) -> Iterator[str]:
    """Yields what is amiss, unless the first row's entities are exactly those that are wanted."""
    expected = collections.Counter(
        (text, label.lower() if layout.label_case == "lower" else label)
        for text, label in entity_pairs(wanted)
    )
    pairs = zip(answers["texts"][0], answers["labels"][0], strict=True)
    found = collections.Counter((text.decode(), label.decode()) for text, label in pairs if label)
    faults = [
        verb + ",".join(f" {quote(text)} ({printable(label)})" for text, label in own.elements())
        for verb, own in (("missed", expected - found), ("gave the spurious", found - expected))
        if own
    ]
    yield from [" and ".join(faults)] * bool(faults)
