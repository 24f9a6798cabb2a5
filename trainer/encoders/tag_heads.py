"""Matches the head of a stored tagger to the tags of other data."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from schemas.errors import InputError, Problem, listing
from schemas.spans import OUTSIDE, split_tag
from trainer.encoders.weights import KEY

_HANDICAP = 0.01


def matched_head(
    kernel: np.ndarray, bias: np.ndarray, names: Mapping[int, str], tags: Sequence[str]
) -> tuple[np.ndarray, ...]:
    """Returns the kernel and the bias for `tags`, or () if the head has none of their labels.

    The tags of a new label start out unlikely.

    Raises:
        InputError: If the head's tags, which `names` gives, have other prefixes than B and I.
    """
    stored = {_folded(name): index for index, name in names.items()}
    # A head for IO tags, or for IOB1 on data without adjacent entities, may lack a `B`.
    places = [stored.get(_folded(tag), stored.get(_folded(f"I{tag[1:]}"), -1)) for tag in tags]
    if OUTSIDE not in stored or max(places[1:]) < 0:
        return ()
    if others := sorted({name[0] for name in stored} - {OUTSIDE, "B", "I"}):
        message = (
            f"its head has tags with {' and '.join(others)}, and Weft's have only B and I. "
            "Remove the head with `weft checkpoint convert --encoder-only`, and train anew."
        )
        raise InputError(Problem(message, key=KEY))
    # Such a `B` must lose a tie with its `I`, or each word would be an entity of its own.
    handicaps = np.array([_HANDICAP * (_folded(tag) not in stored) for tag in tags], np.float32)
    return np.pad(kernel, [(0, 0), (0, 1)])[:, places], np.append(bias, bias.min())[
        places
    ] - handicaps


def unmatched_labels(names: Mapping[int, str], labels: Collection[str]) -> list[Problem]:
    """Returns a warning if the data lack some of a head's labels, which are then dropped."""
    stored = {label.casefold(): label for _, label in map(split_tag, names.values()) if label}
    given = {label.casefold(): label for label in labels}
    if not (dropped := sorted(stored[own] for own in stored.keys() - given.keys())):
        return []
    message = f"its head knows {listing(dropped)}, which the data lack and which are dropped."
    if new := sorted(given[own] for own in given.keys() - stored.keys()):
        message += (
            f" It must learn {listing(new)} from the start. If some are the same, give them the "
            "head's names in data.relabel."
        )
    return [Problem(message, key=KEY)]


def _folded(tag: str) -> str:
    prefix, label = split_tag(tag)
    return prefix if prefix == OUTSIDE else f"{prefix or 'I'}-{label.casefold()}"
