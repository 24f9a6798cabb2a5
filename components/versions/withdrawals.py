"""Reads from the history of rollbacks which models must stay out of service.

A rollback withdraws every version between the one that it restores and itself, apart from earlier
copies of the restored one.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from components.versions import layout
from components.versions.damage import changed_files
from schemas.artifacts.release import Rollback
from trainer.io.folders import for_each


class Withdrawal(NamedTuple):
    """One version that one rollback withdrew."""

    number: int
    by: int
    """The number of the version that the rollback made."""
    weights: str | None
    """The digest of the withdrawn weights, if the rollback recorded it."""


def origin(number: int, folder: str) -> int:
    """Returns the number under which a version's model was first pushed."""
    record = layout.read_if_valid(folder, Rollback) or layout.read_release(folder)
    return (record and record.restores) or number


def skipped(folders: Mapping[int, str], restores: int, by: int) -> list[int]:
    """Returns the versions that are withdrawn when version `by` restores version `restores`."""
    between = [n for n in folders if restores < n < by and layout.is_version(folders[n])]
    return [n for n in between if origin(n, folders[n]) != restores]


def withdrawals(folders: Mapping[int, str]) -> Iterator[Withdrawal]:
    """Yields every withdrawal, the earliest first. It reads only manifests."""
    return _withdrawals(folders, _origins(folders))


def _origins(folders: Mapping[int, str]) -> dict[int, int]:
    numbers = {folder: number for number, folder in folders.items()}
    found = for_each(lambda folder: origin(numbers[folder], folder), numbers)
    return dict(zip(folders, found, strict=True))


def _withdrawals(folders: Mapping[int, str], origins: Mapping[int, int]) -> Iterator[Withdrawal]:
    for by in (number for number in folders if origins[number] != number):
        if record := layout.read_if_valid(folders[by], Rollback):
            yield from (Withdrawal(n, by, weights) for n, weights in record.withdraws.items())
        else:
            yield from (Withdrawal(n, by, None) for n in skipped(folders, origins[by], by))


def withdrawn_numbers(folders: Mapping[int, str]) -> set[int]:
    """Returns the versions that nothing may fall back to, since a rollback went behind them."""
    origins = _origins(folders)
    is_out: dict[int, bool] = {}
    found = list(_withdrawals(folders, origins))
    for number, restores in origins.items():
        is_out[restores] = False
        # Undoing a rollback is no verdict on the older model that it replaces.
        newer = [origins.get(item.number, 0) for item in found if item.by == number]
        is_out |= {first: True for first in newer if first > restores}
    return {number for number, first in origins.items() if is_out[first]}


def find_withdrawn(base: str, export: str) -> int | None:
    """Returns the number of a withdrawn version that `export` would bring back, or None.

    Withdrawn weights stay out whatever settings come with them, until a rollback restores them. If
    the same weights were restored, only the change of settings that was undone stays out.
    """
    folders = layout.folders(base)
    if not (found := list(withdrawals(folders))):
        return None
    from components.versions import identity  # Unlike the rest of this file, it needs TensorFlow.

    weights = identity.weights_digest(export)
    rollbacks = [n for n, first in _origins(folders).items() if first != n]
    restored = max(
        (n for n in rollbacks if identity.weights_digest(folders[n]) == weights), default=0
    )
    for item in reversed(found):
        folder = folders.get(item.number)
        if (item.weights or identity.weights_digest(folders[item.number])) != weights:
            continue
        if restored < item.by:
            return item.number
        if folder and not changed_files(folder) and not changed_files(folders[restored]):
            undone = identity.differences(folder, folders[restored])
            since = identity.differences(export, folder)
            # A change to the graph alone has no name, so only an exact repeat of it can be told.
            repeats = not since if undone == {"answers"} else undone.isdisjoint(since)
            if undone and repeats:
                return item.number
    return None
