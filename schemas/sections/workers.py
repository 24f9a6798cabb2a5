"""Reads this process's role in a cluster from TensorFlow's `TF_CONFIG` variable."""

import os
from typing import Literal

from pydantic import BaseModel, ValidationError

from schemas.errors import InputError, Problem

_Job = Literal["chief", "worker"]
_EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


class _Task(BaseModel):
    type: _Job = "worker"
    index: int = 0


class Workers(BaseModel):
    cluster: dict[_Job, list[str]] = {}
    task: _Task = _Task()

    @classmethod
    def of_environment(cls) -> "Workers":
        """Parses `TF_CONFIG`. If it is unset, this process is the only worker."""
        try:
            workers = cls.model_validate_json(os.environ.get("TF_CONFIG") or "{}")
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(str(part) for part in first["loc"] if part != "[key]")
            reason = f"{place}: {first['msg']}" if place else first["msg"]
        else:
            listed = len(workers.cluster.get(workers.task.type, ()))
            if not workers.cluster or 0 <= workers.task.index < listed:
                return workers
            reason = f"its cluster has no {workers.task.type} {workers.task.index}"
        raise InputError(Problem(f"{reason}. Unset it, or write it as {_EXAMPLE}", "TF_CONFIG"))

    @property
    def count(self) -> int:
        return max(sum(map(len, self.cluster.values())), 1)

    @property
    def rank(self) -> int:
        """This worker's index. The chief has 0, and it alone checkpoints, evaluates and pushes."""
        chiefs = len(self.cluster.get("chief", ())) if self.task.type == "worker" else 0
        return chiefs + self.task.index

    def own(self, folder: str) -> str:
        """Returns this worker's folder under `folder`, as workers may share a disk.

        The chief uses `folder` itself.
        """
        return os.path.join(folder, f"worker-{self.rank}") if self.rank else folder
