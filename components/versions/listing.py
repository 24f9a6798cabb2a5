"""Lists the versions in a folder, for `weft versions` and `weft.versions`."""

from typing import Any

from components.versions import store
from schemas.errors import InputError, Problem


def list_versions(base: str) -> list[dict[str, Any]]:
    """Returns what `weft versions --json` prints.

    Args:
        base: The folder that was pushed to.

    Returns:
        One dict for each numbered folder, lowest first, with `version` (its number), `in_service`,
        `is_whole` and `release` (its release manifest without the data profile, or None).

    Raises:
        InputError: If `base` holds no numbered folder.
    """
    folders = store.folders(base)
    if not folders:
        raise InputError(Problem("holds no version. Name the folder that was pushed to.", base))
    current = store.in_service(base)
    return [
        {
            "version": number,
            "in_service": folder == current,
            "is_whole": store.is_export(folder),
            "release": (release := store.read_release(folder))
            and release.model_dump(mode="json", exclude={"profile"}),
        }
        for number, folder in folders.items()
    ]
