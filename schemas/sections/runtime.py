"""The spec's `runtime` section: where a pipeline runs. Nothing in it changes what is learned."""

import os
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, ValidationInfo, field_validator, model_validator

from schemas.sections.base import Location, Section
from schemas.sections.tracking import TrackingServer
from schemas.sections.variables import PlainVariables, SecretVariables

Cores = Annotated[str, Field(pattern=r"^\d+(\.\d+)?m?$", coerce_numbers_to_str=True)]
Bytes = Annotated[str, Field(pattern=r"^\d+[MGT]i?$")]


class Hardware(Section):
    """The keys that the Trainer reads."""

    device: Literal["auto", "cpu", "gpu", "tpu"] = "auto"
    """`auto` uses the GPUs that TensorFlow sees, or else the CPU."""
    replicas: int | None = Field(default=None, ge=1, le=256)
    """How many of this machine's devices to train on. By default all GPUs or TPU cores."""
    split: Literal["batch", "model"] = "batch"
    """`batch` is data parallelism. `model` places a sharded model's shards on the devices."""
    tpu: str = Field(default="local", min_length=1)
    """`local` on a TPU machine, or the name of a slice of several machines."""
    accumulate: int = Field(default=1, ge=1, le=256)
    """Accumulates gradients over this many micro-batches per device, which needs less memory."""
    strands: Literal["auto"] | Annotated[int, Field(ge=1, le=16)] = "auto"
    """Runs this many micro-batches of a step at once on a CPU. `auto` does so where it pays."""
    xla: bool = False
    """Compiles the training step with XLA, using batches of fixed shapes. A TPU always does."""
    checkpoint_seconds: NonNegativeFloat = 300
    """The time between the checkpoints that an interrupted run resumes from."""

    @model_validator(mode="after")
    def _tpu_is_asked_for(self) -> "Hardware":
        if self.tpu != "local" and self.device != "tpu":
            raise ValueError("`tpu` names a TPU, so set `device: tpu` too.")
        if self.split == "model" and (self.xla or self.device == "tpu"):
            raise ValueError("XLA compiles for one device, so a TPU and `xla` need `split: batch`.")
        if self.strand_count > 1 and not (self.is_one_plain_device and self.device == "cpu"):
            raise ValueError("`strands` needs `device: cpu`, and no replicas, accumulate or xla.")
        return self

    @property
    def strand_count(self) -> int:
        """The number of concurrent micro-batches. `auto` is 1 until the Trainer resolves it."""
        return 1 if self.strands == "auto" else self.strands

    @property
    def is_one_plain_device(self) -> bool:
        """Whether replicas, gradient accumulation and XLA are all unused."""
        return (self.replicas or 1) == self.accumulate == 1 and not self.xla


class Volume(Section):
    claim: str | None = Field(default=None, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")
    """On Kubeflow: a PersistentVolumeClaim that several pods can write to at once."""
    mount: str = Field(pattern=r"^/[^${}]*[^${}/]/?$")
    """The absolute path at which every step mounts it. The spec may use paths under it."""

    def holds(self, path: str) -> bool:
        """Returns whether an absolute, normalised path lies on this volume."""
        return f"{path}/".startswith(os.path.join(os.path.normpath(self.mount), ""))


class TrainerPod(Section):
    """The image and resources that the Trainer step requests from a cluster."""

    image: str | None = None
    """The Trainer's container image. By default `runtime.image`."""
    accelerator: str | None = None
    """By default `nvidia.com/gpu` or `google.com/tpu`. Vertex needs a type, such as NVIDIA_L4."""
    cpu: Cores | None = None
    """The number of cores, such as 4 or 500m."""
    memory: Bytes | None = None
    """The amount of memory, such as 16G."""
    node_selector: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default={})
    """Labels that the Trainer's node must have."""


class Runtime(Hardware):
    pipeline_root: Location | None = None
    """Where the steps store their outputs. By default in the work folder, or a cluster's store."""
    beam_options: list[Annotated[str, Field(pattern="^--")]] = Field(default=[])
    """Flags for every Beam job, such as `--runner=FlinkRunner`."""
    image: str | None = None
    """On a cluster: the container image of the steps."""
    volume: Volume | None = None
    """Storage that every step on Kubeflow, and every distant worker of Beam, mounts."""
    trainer: TrainerPod = TrainerPod()
    """On a cluster: the Trainer's own image and resources."""
    # No dump of a spec has these two, so they reach no cache key, step, report or release.
    env: PlainVariables = Field(default={}, exclude=True)
    """Environment variables for every step. They may hold no credentials."""
    secrets: SecretVariables = Field(default={}, exclude=True)
    """Variables that Kubeflow fills from Kubernetes Secrets. Elsewhere they must be set already."""
    mlflow: TrackingServer | None = None
    """The URL of an MLflow server, to which each finished run is logged."""

    @field_validator("secrets")
    @classmethod
    def _not_plain_too(cls, secrets: SecretVariables, info: ValidationInfo) -> SecretVariables:
        if both := sorted(secrets.keys() & info.data.get("env", {}).keys()):
            raise ValueError(f"{both[0]} is in runtime.env too. Keep one of the two.")
        return secrets

    @property
    def variables_as_written(self) -> dict[str, Any]:
        """The keys `env` and `secrets` with their values, which `model_dump` leaves out."""
        secrets = {name: source.model_dump() for name, source in self.secrets.items()}
        return {"env": dict(self.env), "secrets": secrets}

    @property
    def hardware(self) -> Hardware:
        return Hardware(**self.model_dump(include=set(Hardware.model_fields)))
