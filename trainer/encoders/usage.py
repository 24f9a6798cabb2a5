"""How a checkpoint's encoder was used in training: its pooling, similarity and length."""

import os
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from trainer.io import storage

USAGE_FILE = "weft_usage.json"
"""Lies beside converted weights. A key in config.json would go stale if they were trained on."""
SENTENCE_TRANSFORMERS_FILES = [
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "*_Pooling/config.json",
]
_POOLING_FLAGS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}


class Usage(BaseModel):
    pooling: str | None = None
    """One of Weft's poolings, or a description of one that Weft lacks."""
    similarity: Literal["cosine", "dot"] | None = None
    """Set for an embedding model only."""
    max_length: int | None = None
    head_scale: float | None = None
    """Set for a regression head that is not centred, whose output is this times the label."""

    @model_serializer(mode="wrap")
    def _without_unset_scale(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Keeps the stored description of every other model as it has always been."""
        fields = serialise(self)
        return {name: value for name, value in fields.items() if value or name != "head_scale"}


def read_usage(folder: str, read_json: Callable[[str], Any]) -> Usage:
    """Reads what Weft or sentence-transformers saves beside a model, if anything."""

    def optional(*names: str) -> Any:
        path = os.path.join(folder, *names)
        return read_json(path) if storage.exists(path) else {}

    if recorded := optional(USAGE_FILE):
        return Usage.model_validate(recorded)
    modules = {item["type"].rpartition(".")[2]: item["path"] for item in optional("modules.json")}
    if "Pooling" not in modules:
        # A tagger's head has the same name and shape as a classifier's.
        architectures = optional("config.json").get("architectures") or []
        return Usage(
            pooling="each token" if "BertForTokenClassification" in architectures else None
        )
    settings = optional(modules["Pooling"], "config.json")
    # Older releases wrote a flag for each mode, newer ones write the modes' names.
    modes = settings.get("pooling_mode") or [
        _POOLING_FLAGS.get(flag, flag.removeprefix("pooling_mode_"))
        for flag, is_set in settings.items()
        if flag.startswith("pooling_mode_") and is_set
    ]
    parts = [modes] if isinstance(modes, str) else list(modes)
    parts += sorted(modules.keys() - {"Transformer", "Pooling", "Normalize"})
    is_dot = optional("config_sentence_transformers.json").get("similarity_fn_name") == "dot"
    return Usage(
        pooling=" + ".join(parts),
        similarity="dot" if is_dot and "Normalize" not in modules else "cosine",
        max_length=optional("sentence_bert_config.json").get("max_seq_length"),
    )
