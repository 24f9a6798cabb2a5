"""The files from before `tokenizer.json`. Each reader returns fields of a `Vocabulary`."""

import base64
import functools
from collections.abc import Sequence
from typing import Any

from trainer.io import storage
from trainer.io.small_files import read_json, read_lines, reading
from trainer.tokenizers.files.tokenizer_json import Json, by_id, unsupported
from trainer.tokenizers.vocabulary import AddedToken, Normalisation, Splitting

# At least a quarter of Google's cased vocabularies has capitals; the uncased ones have none.
_CASED_SHARE = 0.01
_UNIGRAM, _CONTROL, _USER_DEFINED = 1, 3, 4
_MESSAGES = {
    "Piece": {"piece": (1, "string"), "score": (2, "float"), "type": (3, "int32")},
    "Trainer": {"model_type": (3, "int32"), "byte_fallback": (35, "bool")},
    "Normalizer": {"precompiled_charsmap": (2, "bytes")},
    "Model": {"pieces": (1, "Piece"), "trainer": (2, "Trainer"), "normalizer": (3, "Normalizer")},
}
"""The number and type of each field of `sentencepiece_model.proto` that `transformers` reads."""


def is_cased(pieces: Sequence[str]) -> bool:
    """Returns whether over 1% of the alphabetic pieces have a capital, ignoring `[CLS]` etc."""
    words = [piece.removeprefix("##") for piece in pieces]
    words = [word for word in words if word.isalpha() and word.lower() != word.upper()]
    return sum(word != word.lower() for word in words) > _CASED_SHARE * len(words)


def read_word_pieces(path: str) -> Json:
    """Reads a `vocab.txt`."""
    with reading(path):
        pieces = read_lines(path)
    normalisation = Normalisation(do_lower_case=not is_cased(pieces))
    return {"kind": "word_piece", "pieces": pieces, "normalisation": normalisation}


def read_bpe(path: str, merges_path: str) -> Json:
    """Reads a `vocab.json` and its `merges.txt`."""
    with reading(path):
        pieces = by_id(read_json(path))
    with reading(merges_path):
        merges = [line for line in read_lines(merges_path) if not line.startswith("#version")]
    return {
        "kind": "bpe",
        "pieces": pieces,
        "merges": list(filter(None, merges)),
        "normalisers": [],
        "splitting": Splitting(rule="bytes"),
    }


def read_sentencepiece(path: str) -> Json:
    """Reads XLM-RoBERTa's `sentencepiece.bpe.model`, which despite its name is a unigram model."""
    from google.protobuf.message import DecodeError

    with reading(path):
        try:
            model = _model_class().FromString(storage.read_bytes(path))
        except DecodeError:
            raise ValueError("is not a SentencePiece model") from None
        if model.trainer.model_type not in (0, _UNIGRAM):
            raise ValueError("is a SentencePiece model of another type than unigram")
        if model.trainer.byte_fallback:
            raise unsupported("byte_fallback", True)
    # Fairseq puts four tokens in the place of SentencePiece's first three, and the mask last.
    own, charsmap = model.pieces[3:], base64.b64encode(model.normalizer.precompiled_charsmap)
    step = {"type": "Precompiled", "precompiled_charsmap": charsmap.decode()}
    return {
        "kind": "unigram",
        "pieces": ["<s>", "<pad>", "</s>", "<unk>", *(entry.piece for entry in own), "<mask>"],
        "scores": [0.0] * 4 + [entry.score for entry in own] + [0.0],
        "normalisers": [step] if charsmap else [],
        "splitting": Splitting(rule="spaces", marker="▁", prefix_space=True),
        "added": [
            AddedToken(content=entry.piece, special=entry.type == _CONTROL)
            for entry in own
            if entry.type in (_CONTROL, _USER_DEFINED)
        ],
    }


@functools.cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="sentencepiece_model.proto")
    for message, fields in _MESSAGES.items():
        described = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            field = described.field.add(name=name, number=number)
            field.label = field.LABEL_REPEATED if name == "pieces" else field.LABEL_OPTIONAL
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    descriptor = pool.FindMessageTypeByName("Model")
    if hasattr(message_factory, "GetMessageClass"):
        return message_factory.GetMessageClass(descriptor)
    return message_factory.MessageFactory(pool).GetPrototype(descriptor)  # protobuf 3
