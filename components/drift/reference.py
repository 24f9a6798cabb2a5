"""What traffic is compared with: a version's stored summaries, or those of another file."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

from components.data.aspects import WORDS, aspect_values, word_bucket
from components.data.strangers import TextSample, fit_familiarity
from components.drift.sample import Sample
from components.versions import layout
from schemas.artifacts.reference import Familiarity, HeldOutAnswers
from schemas.artifacts.results import Counts
from schemas.errors import InputError, Problem
from schemas.roles import Role

REMEDY = "give --reference a file of ordinary rows that the model did not train on"


@dataclass(frozen=True)
class Reference:
    """Summaries of ordinary data.

    Attributes:
        name: What the inputs are from, such as "training rows".
        profile: By aspect, how often each value occurs.
        familiarity: By text role, what tells a stranger. An early version has none.
        answers: The model's answers, if they are known.
    """

    name: str
    profile: dict[str, Counts]
    familiarity: dict[str, Familiarity]
    answers: HeldOutAnswers | None

    @classmethod
    def stored(cls, folder: str) -> "Reference":
        """Returns what a version keeps of its training rows and its held-out answers."""
        if not (release := layout.read_release(folder)):
            message = (
                f"was not pushed, so it keeps no profile of its data. Name a version, or {REMEDY}."
            )
            raise InputError(Problem(message, folder))
        answers = layout.read_if_valid(folder, HeldOutAnswers)
        return cls("training rows", release.profile, release.familiarity, answers)

    @classmethod
    def of(cls, sample: Sample, roles: Sequence[Role]) -> "Reference":
        """Returns the summaries of rows that the model has answered."""
        profile: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        texts = {role.name: TextSample() for role in roles if role.is_text}
        for row in sample.rows:
            for role in roles:
                for aspect, values in aspect_values(role, row[role.name]).items():
                    profile[aspect].update(counted_as(aspect, values))
            for name, own in texts.items():
                own.add(row[name])
        given = sample.answers
        answers = HeldOutAnswers(
            source="reference",
            labels=collections.Counter(given.labels),
            confidences=sorted(given.confidences),
            scores=sorted(given.scores),
            abstentions=collections.Counter(map(abstention, given.abstained)),
        )
        familiarity = {name: fit_familiarity(own.texts) for name, own in texts.items()}
        return cls("reference rows", {**profile}, familiarity, answers)


def counted_as(aspect: str, values: list[str]) -> list[str]:
    """Returns the keys under which a profile counts some values."""
    return list(map(word_bucket, values)) if aspect.endswith(WORDS) else values


def abstention(abstained: bool) -> str:
    return "abstained" if abstained else "answered"
