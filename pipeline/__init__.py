"""The `weft` command, and the way from a spec to a running TFX pipeline."""

import schemas.old_imports  # noqa: F401
