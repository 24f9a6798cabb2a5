"""The version of each format that Weft stores. Raise one only together with a migration."""

VERSIONS = {
    "spec": 3,
    "examples": 3,
    "records": 1,
    "checkpoint": 3,
    "export": 3,
    "results": 3,
    "release": 3,
    "definition": 3,
}


def check_version(kind: str, version: int) -> int:
    if not 1 <= version <= VERSIONS[kind]:
        raise ValueError(
            f"this {kind} has format version {version}, and this Weft reads up to "
            f"{VERSIONS[kind]}. Upgrade Weft."
        )
    return version
