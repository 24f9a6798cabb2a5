"""Finds an encoder's files, on the Hugging Face hub or in a folder. Imports no TensorFlow."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from schemas.errors import InputError, Problem, quote
from schemas.model import EncoderSize, is_hub_name
from trainer import storage
from trainer.bert.config import BertConfig
from trainer.bert.usage import SENTENCE_TRANSFORMERS_FILES, Usage, read_usage
from trainer.text.vocabulary import SPECIAL_TOKENS, Normalisation, Vocabulary

KEY = ("model", "encoder")
_WEIGHTS = "model.safetensors"
_SHARD_INDEX = "model.safetensors.index.json"
_SMALL_FILES = ["config.json", "vocab.txt", "tokenizer.json", "tokenizer_config.json", _SHARD_INDEX]


@dataclass(frozen=True)
class Pretrained:
    config: BertConfig
    vocabulary: Vocabulary
    weight_files: list[str]
    """Safetensors files. None at all for an encoder that starts from random weights."""
    usage: Usage = field(default_factory=Usage)

    def save(self, folder: str) -> None:
        """Stores a self-contained copy, which `load` reads."""
        names = [os.path.basename(path) for path in self.weight_files]
        for name, path in zip(names, self.weight_files, strict=True):
            storage.copy_file(path, os.path.join(folder, name))
        described = {
            "config": self.config.model_dump(),
            "vocabulary": self.vocabulary.model_dump(),
            "weight_files": names,
            "usage": self.usage.model_dump(),
        }
        storage.write_text(os.path.join(folder, "encoder.json"), json.dumps(described))

    @classmethod
    def load(cls, folder: str) -> "Pretrained":
        described = _read_json(os.path.join(folder, "encoder.json"))
        return cls(
            BertConfig(**described["config"]),
            Vocabulary(**described["vocabulary"]),
            [os.path.join(folder, name) for name in described["weight_files"]],
            Usage(**described["usage"]),
        )


def find(choice: str | EncoderSize, *, fetch_weights: bool = True) -> Pretrained:
    """Resolves `model.encoder`. Without `fetch_weights`, a hub model's weights are left out."""
    if isinstance(choice, EncoderSize):
        return _new_encoder(choice)
    folder = _folder(choice, fetch_weights)
    path = os.path.join(folder, "config.json")
    if not storage.exists(path):
        raise _refusal(f"{choice} has no config.json. Name a hub model or a saved model's folder.")
    with _reading(path):
        config = BertConfig.model_validate(_read_json(path))
    vocabulary = _vocabulary(folder)
    if len(vocabulary.pieces) > config.vocab_size:
        raise _refusal(
            f"{choice} has {len(vocabulary.pieces):,} word pieces but {config.vocab_size:,} "
            "embeddings. Save the model and its tokenizer together."
        )
    has_weights = fetch_weights or not is_hub_name(choice)
    with _reading(os.path.join(folder, "modules.json")):
        usage = read_usage(folder, lambda path: json.loads(storage.read_bytes(path)))
    files = _weight_files(choice, folder) if has_weights else []
    return Pretrained(config, vocabulary, files, usage)


def _new_encoder(size: EncoderSize) -> Pretrained:
    if isinstance(size.vocabulary, int):
        # The VocabularyGen step learns the other pieces.
        vocabulary = Vocabulary(pieces=list(SPECIAL_TOKENS))
    elif size.vocabulary.endswith(".txt"):
        with _reading(size.vocabulary):
            vocabulary = Vocabulary(pieces=_read_lines(size.vocabulary))
    else:
        vocabulary = _vocabulary(_folder(size.vocabulary, fetch_weights=False))
    if size.lowercase is not None:
        normalisation = Normalisation(do_lower_case=size.lowercase)
        vocabulary = vocabulary.model_copy(update={"normalisation": normalisation})
    config = BertConfig(
        vocab_size=len(vocabulary.pieces),
        hidden_size=size.hidden,
        num_hidden_layers=size.layers,
        num_attention_heads=size.heads,
        intermediate_size=size.intermediate or 4 * size.hidden,
    )
    return Pretrained(config, vocabulary, [])


def _folder(source: str, fetch_weights: bool) -> str:
    if not is_hub_name(source):
        return source
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    patterns = _SMALL_FILES + SENTENCE_TRANSFORMERS_FILES
    patterns += [_WEIGHTS, "model-*.safetensors"] if fetch_weights else []
    disable_progress_bars()
    try:
        return str(snapshot_download(source, allow_patterns=patterns))
    except (OSError, ValueError) as error:
        raise _refusal(
            f"{quote(source)} is no folder beside the spec, and the Hugging Face hub did not give "
            f"it ({str(error).strip().splitlines()[0]}). Check the name and the connection, or "
            "download the model and name its folder."
        ) from error


def _vocabulary(folder: str) -> Vocabulary:
    listed, described, configured = (
        os.path.join(folder, name)
        for name in ("vocab.txt", "tokenizer.json", "tokenizer_config.json")
    )
    settings = _read_json(configured) if storage.exists(configured) else {}
    if not storage.exists(described):
        with _reading(listed):
            return Vocabulary(pieces=_read_lines(listed), normalisation=Normalisation(**settings))
    with _reading(described):
        tokenizer = _read_json(described)
        ids, normaliser = tokenizer["model"]["vocab"], tokenizer.get("normalizer") or {}
        if normaliser.get("type") != "BertNormalizer" or not isinstance(ids, dict):
            raise ValueError("not BERT's word-piece tokenizer")
        added = {token["content"] for token in tokenizer.get("added_tokens", [])}
        if extra := sorted(added.difference(SPECIAL_TOKENS)):
            raise ValueError(f"added tokens such as {quote(extra[0])} are not supported")
        pieces = {index: piece for piece, index in ids.items()}
        defaults = {
            "do_lower_case": normaliser["lowercase"],
            "strip_accents": normaliser["strip_accents"],
            "tokenize_chinese_chars": normaliser["handle_chinese_chars"],
        }
        return Vocabulary(
            pieces=[pieces.get(index, "") for index in range(max(pieces) + 1)],
            normalisation=Normalisation(**defaults | settings),
        )


def _weight_files(source: str, folder: str) -> list[str]:
    index = os.path.join(folder, _SHARD_INDEX)
    names = set(_read_json(index)["weight_map"].values()) if storage.exists(index) else {_WEIGHTS}
    for name in names:
        if not storage.exists(os.path.join(folder, name)):
            raise _refusal(
                f"{source} has no {name}. Pickled weights (.bin) are never read; load the model "
                "in `transformers` and save it again, which writes safetensors."
            )
    return [os.path.join(folder, name) for name in sorted(names)]


def _read_json(path: str) -> dict[str, Any]:
    with _reading(path):
        return dict(json.loads(storage.read_bytes(path)))


def _read_lines(path: str) -> list[str]:
    # Not `splitlines`: real vocabularies hold U+2028 and its like as pieces.
    text = storage.read_bytes(path).decode("utf-8-sig")
    return [line.rstrip() for line in text.rstrip("\r\n").split("\n")]


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    remedy = "Weft reads BERT models as `transformers` saves them."
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        found = f", but is {quote(first['input'])}" if first["type"] == "literal_error" else ""
        message = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        subject = "".join(f"{part} " for part in first["loc"])
        raise _refusal(f"{path}: {subject}{message}{found}. {remedy}") from None
    except OSError as error:
        raise _refusal(f"{path}: {error.strerror}. {remedy}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise _refusal(f"{path}: {error}. {remedy}") from None


def _refusal(message: str) -> InputError:
    return InputError(Problem(message, key=KEY))
