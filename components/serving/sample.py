"""Builds a sample request for a model version, to show to a new user."""

from typing import Any

import numpy as np

from components.serving.tensors import numpy_type, shape_of
from components.serving.version import DEFAULT, Version
from schemas.artifacts.index import SEARCH


def sample_body(version: Version) -> dict[str, Any]:
    """Returns the JSON body of a predict request, in row form if the inputs allow it."""
    name = next(own for own in (SEARCH, DEFAULT, *version.signatures) if own in version.signatures)
    inputs = version.signatures[name].inputs
    columns = {role: _column(role, inputs[role]) for role in sorted(inputs)}
    body: dict[str, Any] = {} if name == DEFAULT else {"signature_name": name}
    if all(values.shape[:1] == (1,) for values in columns.values()):
        row = {role: values.tolist()[0] for role, values in columns.items()}
        return body | {"instances": [row]}
    return body | {"inputs": {role: values.tolist() for role, values in columns.items()}}


def _column(role: str, info: Any) -> np.ndarray:
    declared, dtype = shape_of(info), numpy_type(info)
    shape = [1] if declared is None else [size or 1 for size in declared]
    if dtype.kind == "O":
        return np.full(shape, f"your {role} here")
    return np.zeros(shape, dtype)
