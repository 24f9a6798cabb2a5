"""Stops a run on ExampleValidator's anomalies, which the standard component only records."""

import os
from collections.abc import Sequence

from tensorflow_metadata.proto.v0 import anomalies_pb2
from tfx import types
from tfx.types import artifact_utils

from schemas.errors import InputError, Problem
from schemas.roles import Role
from trainer.io import storage

# New string values are expected in text, and ExampleGen checks unseen labels by exact counts.
_HARMLESS = {
    anomalies_pb2.AnomalyInfo.ENUM_TYPE_UNEXPECTED_STRING_VALUES,
    anomalies_pb2.AnomalyInfo.BOOL_TYPE_UNEXPECTED_STRING,
    anomalies_pb2.AnomalyInfo.INT_TYPE_NOT_INT_STRING,
    anomalies_pb2.AnomalyInfo.FLOAT_TYPE_STRING_NOT_FLOAT,
}


def refuse_blocking(anomalies: types.Artifact, roles: Sequence[Role]) -> None:
    """Raises `InputError` if a split's inputs or labels do not fit the training rows' schema."""
    compared = {r.profiled: r.name for r in roles if (r.served or r.required) and not r.trains_only}
    problems = []
    for split in artifact_utils.decode_split_names(anomalies.split_names):
        path = os.path.join(artifact_utils.get_split_uri([anomalies], split), "SchemaDiff.pb")
        found = anomalies_pb2.Anomalies.FromString(storage.read_bytes(path)).anomaly_info
        for role in sorted(compared.keys() & set(found)):
            if any(reason.type not in _HARMLESS for reason in found[role].reason):
                message = (
                    f"{compared[role]} is not as in the training rows "
                    f"({found[role].short_description}). Give all files the same columns."
                )
                problems.append(Problem(message, key=("data", split)))
    if problems:
        raise InputError(*problems)
