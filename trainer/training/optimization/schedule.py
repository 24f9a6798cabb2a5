"""The learning rate at each step."""

from typing import NamedTuple

from schemas.sections.train import Train


class Rate(NamedTuple):
    """A learning rate `value`, which is the peak rate times the `warmup` and `decay` factors."""

    value: float
    warmup: float
    decay: float


def rate_at(step: int, total: int, peak: float, train: Train) -> Rate:
    """Returns the learning rate at `step`, counted from 0, in a run of `total` steps.

    As in BERT, the decay is computed from step 0 but only applied after the warm-up.
    """
    warmup_steps = int(train.warmup * total if train.warmup < 1 else train.warmup)
    if step < warmup_steps:
        return Rate(peak * step / warmup_steps, step / warmup_steps, 1.0)
    decay = {
        "linear": (1 - step / total) ** train.decay_power,
        "constant": 1.0,
        "inverse_sqrt": (max(warmup_steps, 1) / max(step, 1)) ** 0.5,
    }[train.schedule]
    return Rate(peak * decay, 1.0, decay)
