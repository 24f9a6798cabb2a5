"""The version of each format that Weft stores. Raise one only together with a migration."""

VERSIONS = {
    "spec": 5,
    "examples": 4,
    "records": 1,
    "checkpoint": 5,
    "export": 5,
    "results": 5,
    "release": 5,
    "definition": 5,
}


def check_version(kind: str, version: int) -> int:
    if not 1 <= version <= VERSIONS[kind]:
        raise ValueError(
            f"this {kind} has format version {version}, and this Weft reads up to "
            f"{VERSIONS[kind]}. Upgrade Weft."
        )
    return version
