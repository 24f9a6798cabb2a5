"""Makes the code that a step runs part of its cache key."""

from typing import Any

from schemas.tasks.base import TaskOptions
from trainer.io import source_files
from trainer.io.digests import code_digest, digest_files

OWN_TASK_FLAG = "--own-task="
_FUNCTIONS = ("preprocessing_fn", "run_fn", "tuner_fn")
"""The parameters by which a stock component is told to call a function of Weft."""


def entry_modules(node: Any) -> list[str]:
    """Returns the modules in which a step's work starts."""
    functions = filter(None, map(node.exec_properties.get, _FUNCTIONS))
    classes = (node.executor_spec.executor_class, node.driver_class)
    return [*(own.__module__ for own in classes), *(name.rpartition(".")[0] for name in functions)]


def own_task_digest(task: TaskOptions) -> str:
    """Returns a digest of the source files of a user's own task, as they are on disk now."""
    return digest_files(map(str, source_files.of_own_task(task)))


def add_code_key(node: Any, task: TaskOptions) -> None:
    """Adds a digest of a step's code to its executor's flags.

    TFX includes these flags in the cache key, no executor reads them, and they do not go into a
    cluster's definition.
    """
    modules = entry_modules(node)
    flags = [f"--code={code_digest(*modules, task=task)}"]
    theirs = source_files.of_own_task(task)
    if theirs and theirs[0] in source_files.of_modules(modules, task):
        # The launcher compares this with the files once the step has run.
        flags.append(OWN_TASK_FLAG + own_task_digest(task))
    node.executor_spec.add_extra_flags(flags)
