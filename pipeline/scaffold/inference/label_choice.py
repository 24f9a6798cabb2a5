"""Chooses the column of labels, by its name and by how well the text predicts it."""

import collections
import math
import re
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from components.readers import label_cells
from components.readers.base import fold
from pipeline.scaffold.samples import USUAL_NAMES, Sample, has_fractions, is_list, is_text
from schemas.errors import listing, quote
from schemas.writing_systems import UNSPACED

_ROWS = 3000
_FOLDS = 5
_MOST_CLASSES = 100
_CLEAR_LEAD = 0.15
_NAME_BONUS = 0.1
_RUNNERS_UP = 4
_CERTAIN_NAMES = ("label", "labels", "target", "class", "claim label", "gold label")
_OTHER_CHOICE = "To choose another, give --label COLUMN."

Column = str | list[str]
"""One column, or a column of 0s and 1s for each label."""


class Evidence(NamedTuple):
    kappa: float
    """Cohen's kappa of out-of-fold predictions from the text: 0 is chance, and 1 is perfect."""
    is_real: bool
    """Whether it is over three standard errors above chance."""


def choose_label(
    sample: Sample, texts: Sequence[str], free: Sequence[str]
) -> tuple[Column | None, list[str]]:
    """Returns the column to predict among `free`, and sentences on why and on the runners-up."""
    named = [name for usual in _CERTAIN_NAMES for name in free if fold(name) == usual][:1]
    singles = [name for name in free if name in named or _may_be_labels(name, sample[name])]
    flags = [name for name in free if _is_flag(sample[name]) and name not in named]
    flags = flags if len(flags) > 1 else []
    if not singles and not flags:
        repeating = [n for n in free if 1 < len(set(sample[n]) - {""}) < len(sample[n])]
        guess = min(repeating, key=lambda name: len(set(sample[name])), default=None)
        return guess, [f"Unsure: no column looks like labels. {_OTHER_CHOICE}"] * bool(guess)
    if len(singles) == 1 and not flags:
        return singles[0], []

    evidence = _measure(sample, texts, list(dict.fromkeys([*singles, *flags])))
    real = [name for name in flags if evidence[name].is_real]
    # One flag that the text predicts, beside another that it does not, is a label of its own.
    is_group = bool(flags) and not (len(flags) == 2 and len(real) == 1)
    options: list[tuple[Column, Evidence]] = [
        (name, evidence[name]) for name in singles if not (is_group and name in flags)
    ]
    if is_group:
        kappa = float(np.mean([evidence[name].kappa for name in real or flags]))
        options.append((flags, Evidence(kappa, bool(real))))

    def merit(option: tuple[Column, Evidence]) -> float:
        column, (kappa, is_real) = option
        is_usual = isinstance(column, str) and fold(column) in USUAL_NAMES["label"]
        return 2 * (column in named) + _NAME_BONUS * is_usual + kappa * (1 if is_real else 0.1)

    (best, own), *others = ranked = sorted(options, key=merit, reverse=True)
    if not others:
        return best, [f"Each of {_spelled(best)} is read as a label. {_OTHER_CHOICE}"]
    rival = others[0][1]
    runners_up = ", ".join(f"{_spelled(c)} {e.kappa:.2f}" for c, e in others[:_RUNNERS_UP])
    if best in named:
        is_sure = own.is_real or not rival.is_real
        reason = "by its name" + ", though the text predicts another column better" * (not is_sure)
    elif not own.is_real:
        is_sure, reason = False, "though the text predicts no column clearly"
    else:
        is_sure = not rival.is_real or merit(ranked[0]) - merit(ranked[1]) > _CLEAR_LEAD
        reason = (
            "as the text predicts it best" if is_sure else "though the text predicts others too"
        )
    return best, [
        f"{'The' if is_sure else 'Unsure: the'} label is {_spelled(best)}, {reason} (Cohen's kappa "
        f"{own.kappa:.2f}, where 0 is chance and 1 is perfect). Runners-up: {runners_up}. "
        f"{_OTHER_CHOICE}"
    ]


def _spelled(column: Column) -> str:
    return quote(column) if isinstance(column, str) else listing(map(quote, column))


def _may_be_labels(name: str, values: list[str]) -> bool:
    given = list(filter(None, values))
    distinct = len(set(given))
    if fold(name) in USUAL_NAMES["label"] or has_fractions(given) or is_list(given):
        return distinct > 1
    is_date = all(re.match(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d\d", own) for own in set(given))
    is_prose = is_text(given) and distinct > len(given) / 10
    return 1 < distinct <= max(len(given) / 2, 2) and not is_date and not is_prose


def _is_flag(values: list[str]) -> bool:
    return all(label_cells.is_marked(own) is not None for own in set(values))


def _measure(sample: Sample, texts: Sequence[str], names: Sequence[str]) -> dict[str, Evidence]:
    """Predicts each column from the texts with naive Bayes, on rows that it was not fitted on."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    count = len(sample[names[0]])
    rows = range(0, count, math.ceil(count / _ROWS))
    joined = [" ".join(sample[name][row][:1000] for name in texts) for row in rows]
    # Copies of a text stay in one fold, or any column would seem to follow from it.
    folds = np.array([zlib.crc32(own.encode(errors="replace")) % _FOLDS for own in joined])
    # In a script without spaces, each character counts as a word.
    words = rf"[{UNSPACED}]|[^\W{UNSPACED}]+"
    try:
        features = TfidfVectorizer(token_pattern=words, sublinear_tf=True).fit_transform(joined)
    except ValueError:  # The texts have no words.
        return dict.fromkeys(names, Evidence(0, False))
    return {name: _evidence(features, _classes(sample[name], rows), folds) for name in names}


def _classes(column: list[str], rows: range) -> np.ndarray:
    """Numbers the commonest values, or the quartiles of a quantity. Any other row gets -1."""
    values = [column[row] for row in rows]
    if _is_flag(column):
        return np.array([int(bool(label_cells.is_marked(own))) for own in values])
    if has_fractions(column):
        is_given = (re.fullmatch(r"-?\d.*", own) for own in values)
        numbers = np.array([float(own[0].replace(",", ".")) if own else np.nan for own in is_given])
        if len(set(values)) > _MOST_CLASSES / 5:
            quartiles = np.digitize(numbers, np.nanquantile(numbers, [0.25, 0.5, 0.75]))
            return np.where(np.isnan(numbers), -1, quartiles)
    commonest = collections.Counter(filter(None, values)).most_common(_MOST_CLASSES)
    numbered = {value: number for number, (value, _) in enumerate(commonest)}
    return np.array([numbered.get(own, -1) for own in values])


def _evidence(features: Any, classes: np.ndarray, folds: np.ndarray) -> Evidence:
    from sklearn.naive_bayes import ComplementNB

    known, guesses = classes >= 0, np.full(len(classes), -1)
    for number in range(_FOLDS):
        fitted, held_out = known & (folds != number), known & (folds == number)
        if fitted.any() and held_out.any():
            # With equal weight for each class, a rare label is not always passed over.
            weights = fitted.sum() / np.bincount(classes[fitted])[classes[fitted]]
            model = ComplementNB().fit(features[fitted], classes[fitted], weights)
            guesses[held_out] = model.predict(features[held_out])
    truth, guesses = classes[guesses >= 0], guesses[guesses >= 0]
    if len(set(truth)) < 2:
        return Evidence(0, False)
    ours, theirs = (
        np.bincount(own, minlength=classes.max() + 1) / len(own) for own in (guesses, truth)
    )
    chance = float(ours @ theirs)
    kappa = (float(np.mean(truth == guesses)) - chance) / (1 - chance)
    # The variance of kappa for independent answers, from Fleiss, Cohen and Everitt (1969).
    variance = float(chance + chance**2 - ours * theirs @ (ours + theirs)) / len(truth)
    return Evidence(
        max(kappa, 0), kappa > max(3 * math.sqrt(max(variance, 0)) / (1 - chance), 0.02)
    )
