"""`spinn` against the same network without trees, on generated nested expressions."""

from pathlib import Path

import numpy as np

from benchmarks.baselines.trials import Trial, compared, kept
from examples.expressions import SPLITS, pairs

SEEDS = 3


def spinn(folder: Path) -> None:
    train, test = (list(pairs(split, count)) for split, count in SPLITS.items())
    words = [word for row in train for word in row["text"].lower().split() if word not in "()"]
    trials = {
        own: Trial("expressions", [f"task.trees={own}"], train, words) for own in (True, False)
    }

    def is_right(trial: Trial, seed: int) -> np.ndarray:
        validation, learned = np.split(trial.records(train), [len(train) // 10])
        answers = trial.answers(seed, trial.records(test), train=learned, validation=validation)
        return answers == trial.truth(test)

    found = [
        [kept(folder / f"spinn/{own}-{seed}.npy", is_right, trials[own], seed) for own in trials]
        for seed in range(SEEDS)
    ]
    print(f"spinn, with trees against without: {compared(*np.swapaxes(found, 0, 1))}")
