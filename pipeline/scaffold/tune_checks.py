"""Checks a spec's `tune` section against the rest of it."""

from collections.abc import Callable, Iterable, Iterator

from schemas.errors import InputError, Problem
from schemas.sections.workers import Workers
from schemas.spec import tuning
from schemas.spec.root import Spec
from trainer.encoders import pretrained


def in_any_trial(spec: Spec, check: Callable[[Spec], Iterable[Problem]]) -> Iterator[Problem]:
    """Yields the problems that `check` finds with a tuned value, and not with the spec's own."""
    seen = set(check(spec)) if spec.tune else set()
    for key, variant in tuning.variants(spec):
        for problem in (own for own in check(variant) if own not in seen):
            seen.add(problem)
            is_same_key = ".".join(map(str, problem.key)) == key and not problem.file
            message = problem.message if is_same_key else str(problem)
            yield Problem(message, key=("tune", "space", key))


def obstacles(spec: Spec, overridden: Iterable[str]) -> Iterator[Problem]:
    """Yields what keeps a search from running, or would make it ignore a `--set`."""
    if not spec.tune:
        return
    if spec.data.validation == 0:
        message = "is 0, and `tune` compares its trials on validation rows. Give it a share."
        yield Problem(message, key=("data", "validation"))
    if Workers.of_environment().count > 1:
        message = "runs its trials on one machine. Tune without TF_CONFIG, then train the winner."
        yield Problem(message, key=("tune",))
    for key in overridden:
        if any(f"{key}.".startswith(f"{own}.") for own in spec.tune.space):
            message = f"is tuned. To fix its value, also give --set tune.space.{key}=null."
            yield Problem(message, key=tuple(key.split(".")))


def encoder_problems(spec: Spec) -> list[Problem]:
    """Returns what is wrong with a trial's encoder."""
    model = spec.model
    if not spec.task.has_encoder:
        return []
    try:
        encoder = pretrained.find(
            model.encoder, subset=model.vocabulary_subset, layers=model.layers, fetch_weights=False
        )
    except InputError as error:
        return list(error.problems)
    return [*encoder.config.misfits(model, []), *encoder.lacking(spec.task.special_pieces)]
