"""Lists the versions in a folder, for `weft versions` and `weft.versions`."""

from typing import Any

from components.versions import claims, store
from components.versions.damage import find_damage
from components.versions.eval_sets import eval_set, letters
from components.versions.layout import is_version
from schemas.errors import InputError, Problem
from trainer.io.folders import for_each

CHECKED = 5
"""How many of the highest versions have their files checked, besides the one in service."""


def list_versions(base: str) -> list[dict[str, Any]]:
    """Returns what `weft versions --json` prints.

    Args:
        base: The folder that was pushed to.

    Returns:
        One dict for each numbered folder, lowest first, with `version` (its number), `in_service`,
        `withdrawn`, `is_whole`, `damage` (what is wrong with its files, or None), `eval_rows`,
        `eval_set` (a letter that versions with the same eval data share) and `release` (its
        release manifest without the data profile). The last three may be None. In an object
        store, a version whose push is under way or was killed also has `unfinished`.

    Raises:
        InputError: If `base` holds no numbered folder.
    """
    folders = store.folders(base)
    if not folders:
        raise InputError(Problem("holds no version. Name the folder that was pushed to.", base))
    service, sound = store.survey(base), store.servable(base)
    older = [
        f for f in list(folders.values())[-CHECKED:] if f not in (service.folder, *service.damaged)
    ]
    damaged = {
        folder: find_damage(folder) for folder in older if is_version(folder)
    } | service.damaged
    releases = for_each(store.read_release, folders.values())
    exports = dict(zip(folders, for_each(store.is_export, folders.values()), strict=True))
    unfinished = claims.unfinished(base)
    sets = letters([eval_set(own.spec, own.data, own.rows) if own else None for own in releases])
    return [
        {
            "version": number,
            "in_service": folder == service.folder,
            "is_whole": exports[number] and not damaged.get(folder),
            **({"unfinished": True} if number in unfinished else {}),
            "damage": (damage := damaged.get(folder)) and damage.cause,
            "withdrawn": number not in sound and (exports[number] or number not in unfinished),
            "eval_rows": release and release.rows.get("eval"),
            "eval_set": letter,
            "release": release and release.model_dump(mode="json", exclude={"profile"}),
        }
        for (number, folder), release, letter in zip(folders.items(), releases, sets, strict=True)
    ]
