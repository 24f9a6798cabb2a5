"""The version of each format that Weft stores. Raise one only together with a migration."""

VERSIONS = {
    "spec": 1,
    "examples": 1,
    "records": 1,
    "checkpoint": 1,
    "export": 1,
    "results": 1,
    "release": 1,
    "definition": 1,
}


def check_version(kind: str, version: int) -> int:
    if not 1 <= version <= VERSIONS[kind]:
        raise ValueError(
            f"this {kind} has format version {version}, and this Weft reads up to "
            f"{VERSIONS[kind]}. Upgrade Weft."
        )
    return version
