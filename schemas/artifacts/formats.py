"""The version of each format that Weft stores. Raise one only together with a migration."""

VERSIONS = {
    "spec": 2,
    "examples": 2,
    "records": 1,
    "checkpoint": 2,
    "export": 2,
    "results": 2,
    "release": 2,
    "definition": 2,
}


def check_version(kind: str, version: int) -> int:
    if not 1 <= version <= VERSIONS[kind]:
        raise ValueError(
            f"this {kind} has format version {version}, and this Weft reads up to "
            f"{VERSIONS[kind]}. Upgrade Weft."
        )
    return version
