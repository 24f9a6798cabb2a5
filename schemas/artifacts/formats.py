"""The version of each format that Weft stores. Raise one only together with a migration."""

VERSIONS = {
    "spec": 4,
    "examples": 4,
    "records": 1,
    "checkpoint": 4,
    "export": 4,
    "results": 4,
    "release": 4,
    "definition": 4,
}


def check_version(kind: str, version: int) -> int:
    if not 1 <= version <= VERSIONS[kind]:
        raise ValueError(
            f"this {kind} has format version {version}, and this Weft reads up to "
            f"{VERSIONS[kind]}. Upgrade Weft."
        )
    return version
