"""Reads the small files beside a checkpoint: its JSON settings and its tokenizer."""

import contextlib
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import ValidationError

from schemas.errors import InputError, Problem, quote
from trainer.io import storage
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS, Normalisation, Vocabulary

TOKENIZER_FILES = ["vocab.txt", "tokenizer.json", "tokenizer_config.json"]
# At least a quarter of Google's cased vocabularies has capitals; the uncased ones have none.
_CASED_SHARE = 0.01


def read_vocabulary(folder: str) -> Vocabulary:
    """Reads the vocabulary from a folder's `tokenizer.json`, or else from its `vocab.txt`.

    Settings in `tokenizer_config.json` override the normalisation that those files imply.

    Raises:
        InputError: If the files are missing or do not describe a BERT word-piece tokenizer.
    """
    listed, described, configured = (os.path.join(folder, name) for name in TOKENIZER_FILES)
    settings = read_json(configured) if storage.exists(configured) else {}
    if not storage.exists(described):
        with reading(listed):
            pieces = read_lines(listed)
            defaults = {"do_lower_case": not is_cased(pieces)}
            return Vocabulary(pieces=pieces, normalisation=Normalisation(**defaults | settings))
    with reading(described):
        tokenizer = read_json(described)
        ids, normaliser = tokenizer["model"]["vocab"], tokenizer.get("normalizer") or {}
        if normaliser.get("type") != "BertNormalizer" or not isinstance(ids, dict):
            raise ValueError("not BERT's word-piece tokenizer")
        added = {token["content"] for token in tokenizer.get("added_tokens", [])}
        if extra := sorted(added.difference(SPECIAL_TOKENS)):
            raise ValueError(f"added tokens such as {quote(extra[0])} are not supported")
        by_id = {index: piece for piece, index in ids.items()}
        defaults = {
            "do_lower_case": normaliser["lowercase"],
            "strip_accents": normaliser["strip_accents"],
            "tokenize_chinese_chars": normaliser["handle_chinese_chars"],
        }
        return Vocabulary(
            pieces=[by_id.get(index, "") for index in range(max(by_id) + 1)],
            normalisation=Normalisation(**defaults | settings),
        )


def is_cased(pieces: Sequence[str]) -> bool:
    """Returns whether over 1% of the alphabetic pieces have a capital, ignoring `[CLS]` etc."""
    words = [piece.removeprefix("##") for piece in pieces]
    words = [word for word in words if word.isalpha() and word.lower() != word.upper()]
    return sum(word != word.lower() for word in words) > _CASED_SHARE * len(words)


def read_json(path: str) -> dict[str, Any]:
    with reading(path):
        return dict(json.loads(storage.read_bytes(path)))


def read_lines(path: str) -> list[str]:
    # `splitlines` would also split at characters such as U+2028, which real vocabularies contain.
    text = storage.read_bytes(path).decode("utf-8-sig")
    return [line.rstrip() for line in text.rstrip("\r\n").split("\n")]


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Turns errors from reading or validating the file at `path` into an `InputError`."""
    remedy = "Weft reads BERT models as `transformers` or Google's code saves them."
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        found = f", but is {quote(first['input'])}" if first["type"] == "literal_error" else ""
        message = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        subject = "".join(f"{part} " for part in first["loc"])
        raise InputError(Problem(f"{subject}{message}{found}. {remedy}", path)) from None
    except OSError as error:
        raise InputError(Problem(f"{error.strerror}. {remedy}", path)) from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(Problem(f"{error}. {remedy}", path)) from None
