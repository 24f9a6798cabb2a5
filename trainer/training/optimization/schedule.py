"""The learning rate at each step."""

from typing import NamedTuple

from schemas.sections.train import Train


class Rate(NamedTuple):
    """The rate is the peak rate times both factors."""

    value: float
    warmup: float
    decay: float


def rate_at(step: int, total: int, peak: float, train: Train) -> Rate:
    """`step` counts from 0. As in BERT, decay is reckoned from step 0 but starts after warm-up."""
    warmup_steps = int(train.warmup * total if train.warmup < 1 else train.warmup)
    if step < warmup_steps:
        return Rate(peak * step / warmup_steps, step / warmup_steps, 1.0)
    decay = {
        "linear": (1 - step / total) ** train.decay_power,
        "constant": 1.0,
        "inverse_sqrt": (max(warmup_steps, 1) / max(step, 1)) ** 0.5,
    }[train.schedule]
    return Rate(peak * decay, 1.0, decay)
