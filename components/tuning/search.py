"""Runs the trials of a search one after another, and stores each as it ends."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Sequence

from components.tuning.study import Study
from components.writers.staging import staged
from schemas.artifacts.manifests import TrainingManifest
from schemas.artifacts.tuning import Trial, describe
from schemas.errors import DivergedError, InputError, Problem, counted
from schemas.sections.tune import Range
from schemas.spec import tuning
from schemas.spec.root import Spec
from trainer import progress
from trainer.io import storage

Training = Callable[[Spec], TrainingManifest]
"""Trains with a trial's spec, and reports `progress` events as it does."""


class IncomparableError(InputError):
    """A trial's metric measures something else than the first one's, which ends the search."""


class _Hopeless(Exception):
    """Unwinds the training of a trial that is stopped early."""


def monitored(spec: Spec) -> str:
    """Returns the validation metric that the trials are compared by."""
    return spec.train.monitor or spec.task.validated[0]


def search(spec: Spec, train: Training, folder: str | None) -> list[Trial]:
    """Returns the trials that the spec's budget allows.

    Args:
        spec: A spec with a `tune` section. Its own values are those of the first trial.
        train: Trains one trial.
        folder: Where this search's trials are stored. Those that it has are not run again.

    Raises:
        InputError: If no trial finished.
    """
    tune, trials, stored = spec.tune, list[Trial](), _stored(folder)
    assert tune
    ranges = (key for key, values in tune.space.items() if isinstance(values, Range))
    whole = [key for key in ranges if tuning.is_whole(spec, key)]
    is_higher_better = spec.task.direction(monitored(spec)) != "lower"
    if kept := len(stored[: tune.trials]):
        progress.report(progress.Noted(f"resuming after {counted(kept, 'trial')}"))
    while len(trials) < tune.trials:
        has_winner = any(own.state == "finished" for own in trials)
        if has_winner and sum(own.seconds for own in trials) >= 60 * (tune.minutes or math.inf):
            break
        if len(trials) < len(stored):
            trials.append(stored[len(trials)])
            continue
        study = Study(tune, whole, is_higher_better, tuple(trials))
        if (settings := study.propose() if trials else tuning.settings_of(spec)) is None:
            break
        trials.append(trial := _run(spec, len(trials) + 1, settings, train, study))
        if folder:
            with staged(os.path.join(folder, f"{trial.number}.json")) as (_, path):
                storage.write_text(path, trial.as_json())
        progress.report(progress.Noted(f"trial {trial.number}: {_outcome(trial, spec)}"))
    if not any(own.state == "finished" for own in trials):
        message = f"no trial finished. The first, {trials[0].described}, failed: {trials[0].reason}"
        raise InputError(Problem(message, key=("tune", "space")))
    return trials


def winner(trials: Sequence[Trial], spec: Spec) -> Trial:
    """Returns the best finished trial. Ties go by the task's other metrics, as for a checkpoint."""

    def rank(trial: Trial) -> list[float]:
        names = [monitored(spec), *spec.task.validated]
        signs = (-1 if spec.task.direction(name) == "lower" else 1 for name in names)
        scores = (sign * trial.metrics.get(own, 0) for sign, own in zip(signs, names, strict=True))
        return [-math.inf if math.isnan(score) else score for score in scores]

    return max((own for own in trials if own.state == "finished"), key=rank)


def _run(
    spec: Spec, number: int, settings: tuning.Settings, train: Training, study: Study
) -> Trial:
    assert spec.tune
    metric, started = monitored(spec), time.monotonic()
    unit, total = f"steps of trial {number} of {spec.tune.trials}", 0
    trial = Trial(number=number, settings=settings, state="failed")

    def follow(event: progress.Event) -> progress.Event | None:
        nonlocal total
        if isinstance(event, progress.Advanced):
            total = event.total
            return progress.Counted(event.step, total, unit)
        if isinstance(event, progress.Validated) and total:
            trial.curve.append((event.step / total, event.value))
            trial.value = event.value if event.is_best else trial.value
            if study.is_hopeless(trial.curve):
                raise _Hopeless
        return event if isinstance(event, progress.Counted) else None

    try:
        try:
            changed = tuning.with_settings(spec, settings)
        except ValueError as error:
            raise InputError(Problem(str(error))) from None
        with progress.intercepted(follow):
            result = train(changed)
    except _Hopeless:
        trial.state = "stopped"
    except IncomparableError as error:
        raise InputError(*error.problems) from None
    except (InputError, DivergedError) as error:
        trial.reason = " ".join(str(error).splitlines())
    else:
        # Unlike the events, these cover the steps before a resume too.
        points = result.curves.get(f"validation {metric}", [])
        trial.curve = [(step / max(result.planned_steps, 1), value) for step, value in points]
        trial.metrics, trial.value = result.validation, result.validation.get(metric, math.nan)
        if math.isfinite(trial.value):
            trial.state = "finished"
        else:
            trial.reason = f"it has no {metric} on the validation rows."
    trial.seconds = time.monotonic() - started
    return trial


def _outcome(trial: Trial, spec: Spec) -> str:
    if trial.state == "failed":
        return f"{describe(trial.settings)} failed: {trial.reason}"
    stopped = f", stopped at {trial.curve[-1][0]:.0%}" if trial.state == "stopped" else ""
    return f"validation {monitored(spec)} {trial.value:.4f}{stopped} with {trial.described}"


def _stored(folder: str | None) -> list[Trial]:
    """Returns the stored trials, up to the first that is missing or damaged."""
    trials: list[Trial] = []
    with contextlib.suppress(ValueError, AttributeError):
        while folder and storage.exists(path := os.path.join(folder, f"{len(trials) + 1}.json")):
            trials.append(Trial.model_validate_json(storage.read_bytes(path)))
    return trials
