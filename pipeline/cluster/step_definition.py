"""What a compiled definition tells a step's pod."""

import re
from typing import Any

from schemas.artifacts.manifests import Manifest
from schemas.errors import InputError, Problem
from schemas.spec.root import Push

_MAX_BYTES = 60_000
"""A definition is one command-line argument, as JSON within JSON, and Linux allows 128 KiB."""


class StepDefinition(Manifest):
    kind = "definition"

    step: str
    component: str
    """The class, as `module:name`, that has the executor and the types of the artifacts."""
    properties: dict[str, Any]
    beam_options: list[str]
    root: str | None
    """Storage that all steps reach. Without it, Kubeflow carries the artifacts between pods."""
    push: Push | None = None
    """Given to the first step, which tries the target out so that no training is wasted."""
    secrets: list[str] = []
    """The names of the variables that the pod should have been given from Secrets."""


def escape_placeholders(json_text: str) -> str:
    """Returns equivalent JSON without `{{` or `$`, which Kubeflow, Argo and Kubernetes expand."""
    if len(json_text.encode()) > _MAX_BYTES:
        message = (
            f"a cluster's step takes {_MAX_BYTES:,} bytes of spec. List fewer files or examples."
        )
        raise InputError(Problem(message))
    return re.sub(r"\$|(?<=\{)\{", lambda match: f"\\u{ord(match[0]):04x}", json_text)
