"""Decides whether a local Beam job gains from more processes, which take long to start."""

import time
from collections.abc import Callable
from typing import NamedTuple

import joblib
import psutil

START_SECONDS = 20.0
"""How long a worker process takes to import TensorFlow, TFX and Beam."""
_LEAST_GAIN = 1.2


class TimeEstimate(NamedTuple):
    """How long a job would take in this process."""

    seconds: float
    cpu_seconds: float
    """This exceeds `seconds` if TensorFlow already keeps several cores busy."""

    def times(self, count: float) -> "TimeEstimate":
        return TimeEstimate(self.seconds * count, self.cpu_seconds * count)


NO_TIME = TimeEstimate(0, 0)


def timed(work: Callable[[], object]) -> TimeEstimate:
    """Calls `work` and returns how long it took."""
    started, cpu_started = time.perf_counter(), time.process_time()
    work()
    return TimeEstimate(time.perf_counter() - started, time.process_time() - cpu_started)


def worker_options(forecast: TimeEstimate) -> list[str]:
    """Returns Beam's flags for several processes, or none if one process is about as fast."""
    if forecast.seconds <= START_SECONDS:
        return []
    workers = usable_cores()
    if (START_SECONDS + forecast.cpu_seconds / workers) * _LEAST_GAIN > forecast.seconds:
        return []
    return [f"--direct_num_workers={workers}", "--direct_running_mode=multi_processing"]


def usable_cores() -> int:
    """Returns how many workers fit the CPU quota, if each needs as much memory as this process."""
    room = psutil.virtual_memory().available // psutil.Process().memory_info().rss
    return max(min(joblib.cpu_count(), room), 1)
