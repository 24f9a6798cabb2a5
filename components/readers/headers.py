"""Finds the header among a table's first rows, and lays the rows below out under it."""

from collections.abc import Sequence

from components.readers.base import fold

Merit = tuple[int, ...]


def header_scores(rows: Sequence[Sequence[str]], wanted: Sequence[str]) -> list[Merit]:
    """Rates each row as the header: by the wanted columns that it holds.

    Among equals the best is the first that is as wide as the rows below, which a title is not.
    """
    widths = list(map(width, rows))
    usual = max(widths, key=widths.count, default=0)

    def merit(row: Sequence[str]) -> Merit:
        held = len(set(map(fold, row)) & set(map(fold, wanted)))
        is_wide = sum(map(bool, row)) > 1 and width(row) >= usual > 1
        return held, is_wide * widths.count(usual)

    return list(map(merit, rows))


def is_no_row(cells: Sequence[str], names: Sequence[str]) -> bool:
    """An empty row, or the header again, as in files that were joined end to end."""
    return not width(cells) or (len(names) > 1 and [cell.strip() for cell in cells] == names)


def width(row: Sequence[str]) -> int:
    """Leaves out the empty cells that spreadsheets append."""
    count = len(row)
    while count and not row[count - 1].strip():
        count -= 1
    return count
