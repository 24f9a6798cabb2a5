"""Judges the data as a whole, once every row has been counted."""

import collections
from collections.abc import Sequence

from components.data.example_gen.shards import Tally
from schemas.errors import InputError, Problem, listing, quote
from schemas.roles import Role
from schemas.sections.data import Data

MAX_CATEGORIES = 50_000


def review(tally: Tally, data: Data, roles: Sequence[Role]) -> list[str]:
    """Gives warnings, or raises an error if training on these rows would be wrong."""
    tally.rejected.refuse_over(data.max_rejected, tally.rows.total() + tally.rejected.count)
    unit = "rows with a label" if tally.unlabelled else "usable rows"
    warnings = review_splits(tally.rows - tally.unlabelled, data, unit)
    _refuse_odd_categories(tally)
    return _unseen_categories(tally, [role.name for role in roles if role.trains_only]) + warnings


def review_splits(rows: collections.Counter[str], data: Data, unit: str) -> list[str]:
    for split in ("train", "eval"):
        if not rows[split]:
            remedy = "Add rows, or change the shares of data.eval and data.validation."
            message = f"of {rows.total():,} {unit}, none is left for {split}. {remedy}"
            raise InputError(Problem(message, key=("data", split)))
    if data.validation != 0 and not rows["validation"]:
        return [f"The validation split has no {unit}, so the last weights are exported."]
    return []


def _refuse_odd_categories(tally: Tally) -> None:
    for role, count in collections.Counter(role for role, _ in tally.first_seen).items():
        if count > MAX_CATEGORIES:
            message = f"has {count:,} values, over {MAX_CATEGORIES:,}. Is it the right column?"
            raise InputError(Problem(message, key=("data", "columns", role)))
    spellings: dict[tuple[str, str], str] = {}
    for (role, name), place in sorted(tally.first_seen.items(), key=lambda item: item[1]):
        other = spellings.setdefault((role, name.lower()), name)
        if other != name:
            file, line = tally.first_seen[role, other]
            message = (
                f"the {role} {quote(name)} differs only in letter case from {quote(other)} at "
                f"{file}:{line}. Set data.label_case: lower to merge them, or rename one."
            )
            raise InputError(Problem(message, *place))


def _unseen_categories(tally: Tally, unjudged: Sequence[str]) -> list[str]:
    unseen: dict[tuple[str, str], dict[str, int]] = collections.defaultdict(dict)
    for (split, role, name), count in tally.categories.items():
        if not tally.categories["train", role, name] and role not in unjudged:
            unseen[split, role][name] = count

    warnings = []
    for (split, role), counts in unseen.items():
        rows = min(sum(counts.values()), tally.rows[split])
        finding = (
            f"{rows:,} of {tally.rows[split]:,} {split} rows have a {role} that no training row "
            f"has: {listing(sorted(counts))}."
        )
        if rows > tally.rows[split] / 2:
            message = f"{finding} Check the column, and that all files spell its values alike."
            raise InputError(Problem(message, *tally.first_seen[role, next(iter(counts))]))
        warnings.append(f"{finding} They count as wrong answers.")
    return warnings
