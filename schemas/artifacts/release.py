"""What the Pusher stores: the manifest of a pushed version, and the outcome of a push."""

from typing import Any

from schemas.artifacts.manifests import Check, Manifest, Measured, Verdict
from schemas.artifacts.results import Counts

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"


class Release(Manifest):
    """What a pushed version says of itself."""

    file_name = "assets.extra/release.json"
    kind = "release"

    pushed_at: str
    model_digest: str
    spec: dict[str, Any]
    data: dict[str, str]
    """Each file's SHA-256."""
    rows: dict[str, int]
    metrics: dict[str, Measured]
    checks: list[Check]
    profile: dict[str, Counts]
    """That of the training rows, from which the next run measures drift."""
    baseline: int | None
    """The version that it was judged against."""
    lineage: dict[str, str]
    restores: int | None = None
    """For a rollback, the version that it repeats."""


class PushManifest(Manifest):
    file_name = "push.json"
    kind = "results"

    version: str | None
    """The folder that holds this model; None after a refusal."""
    is_new: bool
    verdict: Verdict
    """The gate's and the serving check's together."""
    lineage: dict[str, str]
