"""The pipeline's TFX components and their Beam jobs."""

import schemas.old_imports  # noqa: F401
