"""Tokenizer, networks, tasks, the training loop and the export."""

import schemas.old_imports  # noqa: F401
from trainer import cuda

# It is here because Vertex AI and Beam start their processes without Weft's command.
cuda.preload_for_tensorflow()
