"""The typed spec, the layouts of what Weft stores, and its errors. Imports no TensorFlow."""

import schemas.old_imports  # noqa: F401
