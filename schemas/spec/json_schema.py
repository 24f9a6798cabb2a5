"""Prints the spec's JSON Schema, which is stored as `schemas/spec.schema.json`."""

import json

from schemas.spec.root import Spec


def json_schema() -> str:
    return json.dumps(Spec.model_json_schema(), indent=1)


if __name__ == "__main__":
    print(json_schema())
