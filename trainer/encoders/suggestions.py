"""Names a model that Weft reads, for a user whose own choice it does not."""

import re
from typing import Any

from schemas.sections.model import DEFAULT_ENCODER

_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_MOST_ENGLISH = 130_000
"""The largest vocabulary of a common English encoder, DeBERTa v3, has 128,100 pieces."""
_NOT_ENGLISH = ("camembert", "flaubert", "mt5", "rembert", "xlm", "xlm-roberta-xl", "eurobert")
_SMALL = ("albert", "electra", "mobilebert", "squeezebert")
_E5 = re.compile(r"(.*/)?(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?(@.*)?")


def similar_model(settings: dict[str, Any], embeds: bool) -> str:
    """Returns the hub name of a model like the one that a `config.json` describes.

    `embeds` says whether that is an embedding model.
    """
    kind, pieces = settings.get("model_type"), settings.get("vocab_size")
    is_multilingual = kind in _NOT_ENGLISH or (isinstance(pieces, int) and pieces > _MOST_ENGLISH)
    classes = str(settings.get("architectures"))
    if "ForSequenceClassification" in classes and len(settings.get("id2label") or ()) == 1:
        return "cross-encoder/ms-marco-MiniLM-L6-v2"
    if is_multilingual:
        return _MULTILINGUAL if embeds else "FacebookAI/xlm-roberta-base"
    if kind in _SMALL:
        return DEFAULT_ENCODER
    return "sentence-transformers/all-mpnet-base-v2" if embeds else "answerdotai/ModernBERT-base"


def expected_prefixes(source: str) -> tuple[str, str] | None:
    """Returns the query and document prefix of a model that needs them but does not save them."""
    return ("query: ", "passage: ") if _E5.fullmatch(source) else None
