"""Makes the code that a step runs part of its cache key."""

from collections.abc import Iterable
from typing import Any

from schemas.tasks import own, own_modules
from schemas.tasks.base import TaskOptions
from trainer.io import source_files
from trainer.io.digests import code_digest

OWN_TASK_FLAG = "--own-task="
_FUNCTIONS = ("preprocessing_fn", "run_fn", "tuner_fn")
"""The parameters by which a stock component is told to call a function of Weft."""


def entry_modules(node: Any) -> list[str]:
    """Returns the modules in which a step's work starts."""
    functions = filter(None, map(node.exec_properties.get, _FUNCTIONS))
    classes = (node.executor_spec.executor_class, node.driver_class)
    return [
        *(kind.__module__ for kind in classes),
        *(name.rpartition(".")[0] for name in functions),
    ]


def add_code_keys(nodes: Iterable[Any], task: TaskOptions) -> None:
    """Adds a digest of each step's code to its executor's flags.

    TFX includes these flags in the cache key, no executor reads them, and they do not go into a
    cluster's definition.
    """
    their_digest = own.code_digest(task)
    if their_digest:
        # The keys describe the files, so a module that was edited since its import is reloaded.
        own_modules.forget_if_edited(source_files.top_module(task), task.module_folder)
    theirs = set(source_files.of_own_task(task))
    for node in nodes:
        modules = entry_modules(node)
        flags = [f"--code={code_digest(*modules, task=task)}"]
        if theirs and theirs & source_files.of_modules(modules, task):
            # The launcher compares this with the files once the step has run.
            flags.append(OWN_TASK_FLAG + their_digest)
        node.executor_spec.add_extra_flags(flags)
