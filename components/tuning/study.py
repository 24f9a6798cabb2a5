"""Asks Optuna which settings to try next, and whether a running trial is worth finishing.

A study is built anew from the stored trials, and seeded by their number. So a resumed search
proposes what the killed one did, and needs no database.
"""

import itertools
import math
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import optuna

from schemas.artifacts.tuning import Trial
from schemas.sections.tune import Range, Tune
from schemas.spec.tuning import Settings

_RANDOM_TRIALS = 5
_TRIALS_BEFORE_STOPPING = 3
_LEAST_PERCENT = 25
"""No trial is stopped before this much of its training. Earlier figures are mostly warm-up."""
_DRAWS = 200
_STATES = {
    "finished": optuna.trial.TrialState.COMPLETE,
    "stopped": optuna.trial.TrialState.PRUNED,
    "failed": optuna.trial.TrialState.PRUNED,
}


class Study:
    """The search so far.

    Args:
        tune: The spec's section.
        whole: The keys with a range that take only whole numbers.
        is_higher_better: The direction of the metric.
        trials: The earlier trials.
    """

    def __init__(
        self, tune: Tune, whole: Collection[str], is_higher_better: bool, trials: Sequence[Trial]
    ) -> None:
        self._tune, self._trials, self._sign = tune, trials, 1 if is_higher_better else -1
        self._distributions = {
            key: _distribution(values, key in whole) for key, values in tune.space.items()
        }
        optuna.logging.set_verbosity(optuna.logging.WARNING)

    def propose(self) -> Settings | None:
        """Returns settings that have not been tried, or None if there seem to be no more."""
        tried, seed = [own.settings for own in self._trials], self._tune.seed + len(self._trials)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            guided = optuna.samplers.TPESampler(
                n_startup_trials=_RANDOM_TRIALS, multivariate=True, seed=seed
            )
        # With few choices, the guided sampler keeps proposing the best trial again.
        studies = self._study(guided), self._study(optuna.samplers.RandomSampler(seed))
        for draw in range(_DRAWS):
            drawn = studies[draw > 0].ask(self._distributions).params
            settings = {key: self._value(key, drawn[key]) for key in self._tune.space}
            if settings not in tried:
                return settings
        return None

    def is_hopeless(self, curve: Sequence[tuple[float, float]]) -> bool:
        """Returns whether a trial is worse than the finished ones' median at the same stage.

        Stages are shares of the planned steps, since trials may differ in their number of steps.
        """
        percents = self._by_percent(curve)
        if not self._tune.stop_early or not percents or curve[-1][0] >= 1:
            return False
        now = math.floor(100 * curve[-1][0])
        reached = [self._by_percent(t.curve) for t in self._trials if t.state == "finished"]
        if sum(now in own for own in reached) < _TRIALS_BEFORE_STOPPING:
            return False
        running = self._study(optuna.samplers.RandomSampler(0)).ask()
        running.report(percents[now], now)
        return running.should_prune()

    def _study(self, sampler: optuna.samplers.BaseSampler) -> optuna.Study:
        pruner = optuna.pruners.MedianPruner(_TRIALS_BEFORE_STOPPING, _LEAST_PERCENT)
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        for trial in self._trials:
            last = math.floor(100 * trial.curve[-1][0]) if trial.state == "stopped" else 100
            values = {at: own for at, own in self._by_percent(trial.curve).items() if at <= last}
            study.add_trial(
                optuna.trial.create_trial(
                    state=_STATES[trial.state],
                    value=self._sign * trial.value if trial.state == "finished" else None,
                    params={key: self._param(key, own) for key, own in trial.settings.items()},
                    distributions=self._distributions,
                    intermediate_values=values,
                )
            )
        return study

    def _by_percent(self, curve: Sequence[tuple[float, float]]) -> dict[int, float]:
        """Returns the best value so far at each percent of the training, higher being better."""
        points = [(share, self._sign * value) for share, value in curve if math.isfinite(value)]
        best = itertools.accumulate((value for _, value in points), max)
        percents: dict[int, float] = {}
        for (share, _), value in zip(points, best, strict=True):
            percents |= dict.fromkeys(range(math.floor(100 * share), 101), value)
        return percents

    def _value(self, key: str, param: Any) -> Any:
        values = self._tune.space[key]
        if isinstance(values, list):
            return values[param]
        return param if isinstance(param, int) else values.rounded(param)

    def _param(self, key: str, value: Any) -> Any:
        values = self._tune.space[key]
        return values.index(value) if isinstance(values, list) else value


def _distribution(
    values: Range | list[Any], is_whole: bool
) -> optuna.distributions.BaseDistribution:
    if isinstance(values, list):
        # A choice may be a list or a mapping, so Optuna gets its number.
        return optuna.distributions.CategoricalDistribution(range(len(values)))
    if is_whole:
        return optuna.distributions.IntDistribution(
            int(values.low), int(values.high), values.is_log
        )
    return optuna.distributions.FloatDistribution(values.low, values.high, values.is_log)
