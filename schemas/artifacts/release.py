"""What the Pusher and `weft rollback` store: a version's manifests, and the outcome of a push."""

from typing import Any, Literal

from schemas.artifacts.manifests import Check, Manifest, Measured, Verdict
from schemas.artifacts.reference import Familiarity
from schemas.artifacts.results import Counts

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"

SplitBy = Literal["inputs", "row"]
"""What is hashed to cut a share, such as `data.eval: 0.1`, from the training table."""


class SplitManifest(Manifest):
    """Lies beside the examples, and says how their shares were cut. Early examples have none."""

    file_name = "split.json"
    kind = "examples"

    by: SplitBy


class Release(Manifest):
    """Describes a pushed version: where it came from, how it scored, and what its files were."""

    file_name = "assets.extra/release.json"
    kind = "release"

    pushed_at: str
    model_digest: str
    """One checksum of all exported files, which shows whether they have changed since the push."""
    spec: dict[str, Any]
    data: dict[str, str]
    """Each data file's SHA-256."""
    rows: dict[str, int]
    metrics: dict[str, Measured]
    checks: list[Check]
    profile: dict[str, Counts]
    """The profile of the training rows, from which the next run measures drift."""
    familiarity: dict[str, Familiarity] = {}
    """By text role, what tells a stranger from the training rows. Earlier versions have none."""
    baseline: int | None
    """The version that it was judged against."""
    lineage: dict[str, str]
    restores: int | None = None
    """For a rollback, the version that it repeats."""
    weights_digest: str | None = None
    """A digest of the weights' values alone. The first release of Weft stored none."""
    files: dict[str, str] = {}
    """The SHA-256 of each exported file, by relative path. The first release stored none."""
    split_by: SplitBy = "inputs"
    """How its eval rows were chosen, if they were a share of the training table."""


class Rollback(Manifest):
    """Records what a rollback withdrew, so that the record outlives the withdrawn folders."""

    file_name = "assets.extra/rollback.json"
    kind = "release"

    restores: int
    withdraws: dict[int, str]
    """The digest of each withdrawn version's weights, by its number."""


class PushManifest(Manifest):
    """Describes the outcome of one run of the Pusher."""

    file_name = "push.json"
    kind = "results"

    version: str | None
    """The folder that holds this model, or None after a refusal or under `--no-push`."""
    is_new: bool
    verdict: Verdict
    """The checks of the gate, of ServingCheck and of the Pusher together."""
    lineage: dict[str, str]
    warnings: list[str] = []
