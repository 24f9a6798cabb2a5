"""Checks before a push that an ONNX model takes its SavedModel's requests and answers alike."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from components.release.probes import (
    TOLERANCE,
    Probe,
    build_probes,
    check_from_faults,
    failed,
    wrong_rows,
    wrong_values,
)
from components.serving import tensors
from components.serving.onnx_session import OnnxSession
from components.serving.warmup import Inputs
from schemas.artifacts.manifests import Check
from schemas.artifacts.onnx import UNQUANTISED_FOLDER, OnnxManifest
from schemas.errors import StoreError, listing
from trainer.io import storage


def check_onnx(
    folder: str, probes: str, signatures: Mapping[str, Any], inputs: Inputs, expected: Inputs
) -> list[Check]:
    """Holds an export's ONNX model to the answers that its SavedModel is held to.

    An int8 model cannot give those. So the same graphs with unquantised weights must, which proves
    everything around the matrix products, and the gate measures what the rounding costs.

    Args:
        folder: The export's folder.
        probes: The Exporter's folder of probes, which has the unquantised model.
        signatures: The SavedModel's `SignatureDef`s.
        inputs: The raw input columns for each signature.
        expected: The outputs that the trained model computed for those inputs.
    """
    unquantised = os.path.join(probes, UNQUANTISED_FOLDER)
    is_quantised = storage.exists(os.path.join(unquantised, OnnxManifest.file_name))
    try:
        served = OnnxSession(folder)
        exact = OnnxSession(folder, unquantised) if is_quantised else served
        own = {name: columns for name, columns in inputs.items() if name in served.signatures}
        asked = build_probes(signatures, own, expected)
        malformed = [*_other_signatures(served, signatures)]
        malformed += [fault for probe in asked for fault in _malformed(served, probe)]
        wrong = [fault for one in asked for fault in wrong_values(one, exact.run(*one[:2]))]
    except StoreError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no other class
        return [failed("the ONNX model fails to answer", [" ".join(str(error).split())])]
    subject = "the ONNX model" + ", before quantising," * is_quantised
    return [
        check_from_faults(
            f"the ONNX model has the SavedModel's signatures {listing(sorted(served.signatures))}",
            "the ONNX model's outputs do not have the SavedModel's form",
            malformed,
        ),
        check_from_faults(
            f"{subject} gives the SavedModel's answers, within {TOLERANCE:g}",
            f"{subject} does not give the SavedModel's answers",
            wrong,
        ),
    ]


def _other_signatures(session: OnnxSession, signatures: Mapping[str, Any]) -> Iterator[str]:
    def form(signature: Any) -> list[dict[str, Any]]:
        sides = signature.inputs, signature.outputs
        return [{k: (v.dtype, tensors.shape_of(v)) for k, v in own.items()} for own in sides]

    for name, signature in session.signatures.items():
        if name not in signatures or form(signature) != form(signatures[name]):
            yield f"{name} has other names, types or shapes"


def _malformed(session: OnnxSession, probe: Probe) -> Iterator[str]:
    answer = session.run(probe.signature, probe.feeds)
    yield from wrong_rows(probe, answer)
    for key, values in answer.items():
        if values.dtype.kind == "f" and np.isnan(values).any():
            yield f"{key} of {probe.signature} is not a number"
