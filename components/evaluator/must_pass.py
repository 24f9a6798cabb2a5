"""Asks the export about the spec's own examples."""

from collections.abc import Iterator, Mapping

import numpy as np

from components.readers.values import as_name
from schemas.errors import counted, quote
from schemas.gate import Bounds, MustPass
from schemas.manifests import Check
from trainer.exported import Exported

_FAILURES_SHOWN = 10


def check_examples(rule: MustPass, export: Exported) -> list[Check]:
    faults = [fault for example in rule.examples for fault in _faults(example, export)]
    if not faults:
        return [Check(passed=True, reason=f"{counted(len(rule.examples), 'example')} passed")]
    more = len(faults) - _FAILURES_SHOWN
    reasons = faults[:_FAILURES_SHOWN] + [f"and {more:,} more failed examples"] * (more > 0)
    return [Check(passed=False, reason=reason) for reason in reasons]


def _faults(example: Mapping[str, str | Bounds], export: Exported) -> Iterator[str]:
    inputs = {role.name: example[role.name] for role in export.manifest.inputs}
    answers = export.answer({role: [value] for role, value in inputs.items()})
    subject = f"the example {' / '.join(map(quote, inputs.values()))}"
    for name, wanted in example.items():
        if name in inputs:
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
        elif (text := value.decode() if isinstance(value, bytes) else str(value)) != as_name(
            wanted
        ):
            yield f"{subject} gave {name} {quote(text)}, not {quote(wanted)}"
