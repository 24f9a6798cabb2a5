"""Reads and writes a tokenizer's files. None of this imports TensorFlow.

A `Vocabulary` describes a tokenizer completely, whatever its kind. It is plain data, which a stored
encoder keeps in its `encoder.json`. `Tokenizer(vocabulary)` makes the graph from it.
"""

import json
import os
from collections.abc import Callable
from typing import NamedTuple

from trainer.io import storage
from trainer.io.small_files import read_json, reading
from trainer.tokenizers.files import older_files, tokenizer_config, tokenizer_json
from trainer.tokenizers.files.older_files import is_cased
from trainer.tokenizers.files.tokenizer_config import TokenizerClass
from trainer.tokenizers.files.tokenizer_json import Json, added_token
from trainer.tokenizers.tokenizer import Tokenizer
from trainer.tokenizers.vocabulary import Vocabulary

__all__ = [
    "TOKENIZER_FILES",
    "copy_tokenizer_files",
    "is_cased",
    "load_tokenizer",
    "read_vocabulary",
    "write_tokenizer_files",
]

_DESCRIBED, _SETTINGS = "tokenizer.json", "tokenizer_config.json"
_SPECIAL, _ADDED = "special_tokens_map.json", "added_tokens.json"


class _OlderFiles(NamedTuple):
    model_type: str
    read: Callable[..., Json]
    names: list[str]


_OLDER = {
    "word_piece": _OlderFiles("bert", older_files.read_word_pieces, ["vocab.txt"]),
    "bpe": _OlderFiles("roberta", older_files.read_bpe, ["vocab.json", "merges.txt"]),
    "unigram": _OlderFiles(
        "xlm-roberta", older_files.read_sentencepiece, ["sentencepiece.bpe.model"]
    ),
}
TOKENIZER_FILES = [_DESCRIBED, _SETTINGS, _SPECIAL, _ADDED]
"""The files of a hub model that describe its tokenizer."""
TOKENIZER_FILES += [name for older in _OLDER.values() for name in older.names]
_STORED = "encoder.json"
_REMEDY = (
    "Weft reads the tokenizers of BERT, MPNet, RoBERTa, ModernBERT and XLM-RoBERTa, as "
    "`transformers` saves them. sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2 reads "
    "most languages."
)


def read_vocabulary(folder: str) -> Vocabulary:
    """Reads the tokenizer in a folder, from its `tokenizer.json` or else from the older files.

    As in `transformers`, `tokenizer_config.json` overrides what those files say.

    Raises:
        InputError: If the files are missing or damaged, or ask for something that Weft cannot do.
    """

    def path(name: str) -> str:
        return os.path.join(folder, name)

    def optional(name: str) -> Json:
        return read_json(path(name)) if storage.exists(path(name)) else {}

    if stored := optional(_STORED):
        with reading(path(_STORED)):
            return Vocabulary(**stored["vocabulary"])
    settings, model = optional(_SETTINGS), optional("config.json")
    blamed = path(_SETTINGS) if settings else folder
    settings["tokenizer_class"] = settings.get("tokenizer_class") or model.get("tokenizer_class")
    with reading(blamed, _REMEDY):
        named = tokenizer_config.tokenizer_class(settings, model.get("model_type"))

    added = {}
    if "added_tokens_decoder" not in settings:
        settings |= optional(_SPECIAL)
        with reading(path(_ADDED)):
            special = tokenizer_config.mentioned_tokens(settings)
            for name, index in optional(_ADDED).items():
                added[int(index)] = added_token({"content": name, "special": name in special})
    if storage.exists(path(_DESCRIBED)) or (named and named.needs_json):
        described = read_json(path(_DESCRIBED))
        with reading(path(_DESCRIBED), _REMEDY):
            fields = tokenizer_json.read_fields(described)
            added |= {item["id"]: added_token(item) for item in described.get("added_tokens", [])}
        if named and named.kind != fields["kind"]:
            # Models tuned from the multilingual MiniLM often name BERT's class by mistake.
            named = None
        elif fields["kind"] == "word_piece" and not (named or settings["tokenizer_class"]):
            named = tokenizer_config.tokenizer_class({}, "bert")
    else:
        named, fields = _read_older_files(folder, named)
    with reading(blamed, _REMEDY):
        return tokenizer_config.configure(fields, added, settings, named)


def load_tokenizer(folder: str) -> Tokenizer:
    """Returns the tokenizer of a Hugging Face model's folder, or of an encoder that Weft stored."""
    return Tokenizer(read_vocabulary(folder))


def write_tokenizer_files(
    vocabulary: Vocabulary, folder: str, max_length: int | None = None
) -> None:
    """Writes the files from which `transformers` and `read_vocabulary` load this tokenizer."""
    if vocabulary.kind == "word_piece":
        text = "".join(f"{piece}\n" for piece in vocabulary.pieces)
        storage.write_text(os.path.join(folder, "vocab.txt"), text)
    if not vocabulary.is_berts:
        text = json.dumps(tokenizer_json.as_json(vocabulary), ensure_ascii=False)
        storage.write_text(os.path.join(folder, _DESCRIBED), text)
    settings = tokenizer_config.as_settings(vocabulary)
    settings |= {"model_max_length": max_length} if max_length else {}
    storage.write_text(os.path.join(folder, _SETTINGS), json.dumps(settings, indent=2) + "\n")


def copy_tokenizer_files(source: str, destination: str) -> None:
    """Writes the tokenizer of the folder `source` to `destination`, in Hugging Face's files."""
    write_tokenizer_files(read_vocabulary(source), destination)


def _read_older_files(
    folder: str, named: TokenizerClass | None
) -> tuple[TokenizerClass | None, Json]:
    """Reads the files of the named class, or else the first that are there. Returns their class."""
    kinds = [kind for kind in _OLDER if storage.exists(os.path.join(folder, _OLDER[kind].names[0]))]
    older = _OLDER[
        named.kind if named and (named.kind in kinds or not kinds) else [*kinds, "word_piece"][0]
    ]
    paths = [os.path.join(folder, name) for name in older.names]
    return named or tokenizer_config.tokenizer_class({}, older.model_type), older.read(*paths)
