"""Judges the data as a whole, once every row has been counted."""

import collections
from collections.abc import Sequence

from components.data.example_gen.shards import Tally
from components.data.labels import label_spellings
from components.readers.label_checks import check_labels
from schemas.errors import InputError, Problem, listing, quote
from schemas.roles import Role
from schemas.sections.data import Data

MAX_CATEGORIES = 50_000


def review(tally: Tally, data: Data, roles: Sequence[Role]) -> list[str]:
    """Returns warnings, or raises an error if training on these rows would be wrong."""
    tally.rejected.refuse_over(data.max_rejected, tally.rows.total() + tally.rejected.count)
    has_unlabelled = tally.unlabelled or tally.survey.unlabelled.count
    unit = "rows with a label" if has_unlabelled else "usable rows"
    warnings = review_splits(tally.rows - tally.unlabelled, data, unit)
    _refuse_odd_categories(tally)
    warnings += tally.survey.warnings + check_labels(tally.survey, data, roles)
    unjudged = [role.name for role in roles if role.trains_only]
    return _unseen_categories(tally, unjudged, _retired(tally, data, roles)) + warnings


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


def _retired(tally: Tally, data: Data, roles: Sequence[Role]) -> set[str]:
    """Returns the retired labels that no training row has, unless they are all that eval has."""
    names = {name for own in data.retired for name in label_spellings(own, data)}
    retired = {name for name in names if not tally.categories["train", "label", name]}
    rows = sum(tally.categories["eval", "label", name] for name in retired)
    is_single = any(role.name == "label" and role.kind == "category" for role in roles)
    if is_single and rows == tally.rows["eval"] - tally.unlabelled["eval"]:
        message = "every eval row has a retired label. Add rows of the other labels."
        raise InputError(Problem(message, key=("data", "eval")))
    return retired


def _unseen_categories(tally: Tally, unjudged: Sequence[str], retired: set[str]) -> list[str]:
    unseen: dict[tuple[str, str], dict[str, int]] = collections.defaultdict(dict)
    for (split, role, name), count in tally.categories.items():
        is_judged = role not in unjudged and not (role == "label" and name in retired)
        if is_judged and not tally.categories["train", role, name]:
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
            message += " List labels that were dropped on purpose in data.retired." * (
                role == "label"
            )
            raise InputError(Problem(message, *tally.first_seen[role, next(iter(counts))]))
        warnings.append(f"{finding} They count as wrong answers.")
    return warnings
