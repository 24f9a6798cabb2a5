"""Weft's Python API: train, gate and use a model from a script or a notebook.

    import weft

    result = weft.run("tickets.yaml", set={"train.epochs": 1})
    model = weft.load("serving/tickets")
    model.predict(["where is my card?"])

A worker process does the work, so this process imports neither TensorFlow nor Weft's other
packages. The first call starts the worker, and later calls reuse it.
"""

from weft.client import shutdown
from weft.commands import check, clean, compile, doctor, init, rollback, run, submit, versions
from weft.errors import InputError, Problem, RunError, WeftError
from weft.experiments import compare, promote, runs
from weft.labelling import audit, suggest
from weft.model import Model, embed, load
from weft.monitoring import DriftResult, drift
from weft.results import (
    Check,
    CheckResult,
    DoctorResult,
    InitResult,
    Report,
    RollbackResult,
    RunResult,
    Verdict,
)

__version__ = "0.1.0"

__all__ = [
    "Check",
    "CheckResult",
    "DoctorResult",
    "DriftResult",
    "InitResult",
    "InputError",
    "Model",
    "Problem",
    "Report",
    "RollbackResult",
    "RunError",
    "RunResult",
    "Verdict",
    "WeftError",
    "audit",
    "check",
    "clean",
    "compare",
    "compile",
    "doctor",
    "drift",
    "embed",
    "init",
    "load",
    "promote",
    "rollback",
    "run",
    "runs",
    "shutdown",
    "submit",
    "suggest",
    "versions",
]
