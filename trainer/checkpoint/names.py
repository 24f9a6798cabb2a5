"""Maps BERT's variable names between Weft, Hugging Face and Google's original code."""

import re
from collections.abc import Mapping
from typing import NamedTuple

WORDS = "encoder/embeddings/words"
MOMENTS = ("adam_m", "adam_v")
STEP = "global_step"
TIED = {"cls.predictions.decoder.weight": WORDS, "cls.predictions.decoder.bias": "masked_lm/bias"}
"""Tied weights, which Hugging Face may store under both names or under the decoder's only."""

# Weft's layer names to Google's. Hugging Face's derive from Google's. `#` is a block's number.
_LAYERS = {
    "encoder/embeddings/norm": "bert/embeddings/LayerNorm",
    "encoder/blocks/#/query": "bert/encoder/layer_#/attention/self/query",
    "encoder/blocks/#/key": "bert/encoder/layer_#/attention/self/key",
    "encoder/blocks/#/value": "bert/encoder/layer_#/attention/self/value",
    "encoder/blocks/#/merge": "bert/encoder/layer_#/attention/output/dense",
    "encoder/blocks/#/attention_norm": "bert/encoder/layer_#/attention/output/LayerNorm",
    "encoder/blocks/#/expand": "bert/encoder/layer_#/intermediate/dense",
    "encoder/blocks/#/contract": "bert/encoder/layer_#/output/dense",
    "encoder/blocks/#/output_norm": "bert/encoder/layer_#/output/LayerNorm",
    "pooler": "bert/pooler/dense",
    "masked_lm/transform": "cls/predictions/transform/dense",
    "masked_lm/norm": "cls/predictions/transform/LayerNorm",
}
_TABLES = {
    WORDS: "bert/embeddings/word_embeddings",
    "encoder/embeddings/positions": "bert/embeddings/position_embeddings",
    "encoder/embeddings/segments": "bert/embeddings/token_type_embeddings",
}
_HEADS = {
    "masked_lm/bias": ("cls/predictions/output_bias", "cls.predictions.bias"),
    "next_sentence/kernel": ("cls/seq_relationship/output_weights", "cls.seq_relationship.weight"),
    "next_sentence/bias": ("cls/seq_relationship/output_bias", "cls.seq_relationship.bias"),
    "head/kernel": ("output_weights", "classifier.weight"),
    "head/bias": ("output_bias", "classifier.bias"),
}
_OTHER_HEADS = {
    "cls_dense.weight": "head/kernel",
    "cls_dense.bias": "head/bias",
    "qa_outputs.weight": "head/kernel",
    "qa_outputs.bias": "head/bias",
    **{
        f"{layer}/{leaf}": f"head/{leaf}"
        for layer in ("cls_dense", "classifier")
        for leaf in ("kernel", "bias")
    },
}
# `tf.train.AdamOptimizer` has other names for the moments than Google's BERT code.
_SLOTS = {"adam_m": "adam_m", "adam_v": "adam_v", "Adam": "adam_m", "Adam_1": "adam_v"}
_TORCH_LEAVES = {"kernel": "weight", "bias": "bias", "gamma": "weight", "beta": "bias"}


class Renamed(NamedTuple):
    """A variable's name in another format, and whether its values must be transposed there."""

    name: str
    transposed: bool = False


def _spellings() -> tuple[dict[str, str], dict[str, str], dict[str, str]]:
    google, torch, older = {}, {}, dict(_OTHER_HEADS)
    for ours, path in _LAYERS.items():
        dotted = path.replace("layer_#", "layer/#").replace("/", ".")
        for leaf in ("gamma", "beta") if ours.endswith("norm") else ("kernel", "bias"):
            google[f"{ours}/{leaf}"] = f"{path}/{leaf}"
            torch[f"{ours}/{leaf}"] = f"{dotted}.{_TORCH_LEAVES[leaf]}"
            if ours.endswith("norm"):
                older[f"{dotted}.{leaf}"] = f"{ours}/{leaf}"
    for ours, path in _TABLES.items():
        google[ours], torch[ours] = path, path.replace("/", ".") + ".weight"
    for ours, (path, dotted) in _HEADS.items():
        google[ours], torch[ours] = path, dotted
    known = older | {theirs: ours for table in (google, torch) for ours, theirs in table.items()}
    return google, torch, {_unscoped(theirs): ours for theirs, ours in known.items()}


def _unscoped(name: str) -> str:
    return re.sub(r"^(module/)?(bert[./])?", "", name)


_GOOGLE, HUGGING_FACE, _OURS = _spellings()


def ours(stored: str) -> Renamed:
    """Returns Weft's name for a stored variable. Weft's own and unknown names are unchanged."""
    name, moment = split_moment(stored)
    renamed = rename(_unscoped(name), _OURS) or Renamed(name)
    return renamed._replace(name=f"{renamed.name}/{moment}") if moment else renamed


def google(name: str) -> Renamed | None:
    """Returns Google's name for a Weft variable, or None if it has none."""
    return rename(name, _GOOGLE)


def hugging_face(name: str) -> Renamed | None:
    """Returns Hugging Face's name for a Weft variable, or None if it has none."""
    return rename(name, HUGGING_FACE)


def split_moment(name: str) -> tuple[str, str | None]:
    """Splits `name` into a variable's name and the Adam moment that it refers to, if any."""
    owner, _, leaf = name.rpartition("/")
    return (owner, _SLOTS[leaf]) if owner and leaf in _SLOTS else (name, None)


def rename(name: str, table: Mapping[str, str]) -> Renamed | None:
    """Looks `name` up in a table of names in which `#` stands for a block's number."""
    number = re.search(r"\d+", name)
    other = table.get(re.sub(r"\d+", "#", name, count=1))
    if other is None:
        return None
    # PyTorch, and Google's `output_weights`, store a kernel as (outputs, inputs).
    transposed = name.endswith("/kernel") != other.endswith("/kernel")
    return Renamed(other.replace("#", number[0]) if number else other, transposed)
