"""Tokenizer, networks, tasks, the training loop and the export."""

import schemas.old_imports  # noqa: F401
