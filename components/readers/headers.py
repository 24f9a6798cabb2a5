"""Finds the header among a table's first rows."""

from collections.abc import Sequence

from components.readers.base import fold

Merit = tuple[int, ...]
IF_THERE_IS_NONE = " If the file has no header row, set data.header."


def header_scores(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> list[Merit]:
    """Scores each row as a possible header, by how many of the `wanted` columns it has.

    Ties go to rows that are at least as wide as the typical row, which a title line is not.
    """
    widths = list(map(width, rows))
    usual = max(widths, key=widths.count, default=0)

    def merit(row: Sequence[str]) -> Merit:
        held = len(set(map(fold, row)) & set(map(fold, wanted)))
        is_wide = sum(map(bool, row)) > 1 and width(row) >= usual > 1
        return held, is_wide * widths.count(usual)

    return list(map(merit, rows))


def cell_keys(names: Sequence[str], count: int = 0) -> list[str]:
    """Returns a distinct key for each of at least `count` columns, so that no cell is lost.

    A column whose name is empty or taken gets its number, as in "Notes (column 4)".
    """
    keys: dict[str, None] = {}
    for number, name in enumerate([*names, *[""] * (count - len(names))], 1):
        keys[f"{name} (column {number})".strip() if name in keys else name] = None
    return list(keys)


def is_no_row(cells: Sequence[str], names: Sequence[str]) -> bool:
    """Returns whether a row is empty or repeats the header, as in concatenated files."""
    return not width(cells) or (len(names) > 1 and [cell.strip() for cell in cells] == names)


def width(row: Sequence[str]) -> int:
    """Returns the number of cells, without the trailing empty ones that spreadsheets add."""
    count = len(row)
    while count and not row[count - 1].strip():
        count -= 1
    return count
