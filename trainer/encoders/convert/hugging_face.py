"""Writes a folder for `transformers`, and for sentence-transformers if the model needs that."""

import os
from typing import Any

import numpy as np

from trainer.checkpoint import locate
from trainer.encoders.convert import modules
from trainer.encoders.convert.portable import Portable, write_json
from trainer.encoders.pretrained import write_safetensors
from trainer.encoders.usage import TOKEN_CLASSES

_HEADS = ("head", "masked_lm", "next_sentence")
_CLASSES = {
    (): "Model",
    ("head",): "ForSequenceClassification",
    ("masked_lm",): "ForMaskedLM",
    ("next_sentence",): "ForNextSentencePrediction",
    ("masked_lm", "next_sentence"): "ForPreTraining",
}


def write(model: Portable, folder: str) -> list[str]:
    """Writes the model, and returns notes for the user."""
    notes = [f"`transformers` loads it as {_write_transformer(model, folder)}."]
    if model.has_own_head:
        modules.write(model, folder)
        return [
            f"Its head reads `{model.encoder.usage.pooling}` pooling, which `transformers` lacks. "
            "sentence-transformers loads it as SentenceTransformer, whose `encode` returns the "
            "logits, in the order of `id2label` in config.json."
        ]
    if model.encoder.usage.similarity:
        modules.write(model, folder)
        notes.append("sentence-transformers loads it as SentenceTransformer.")
    is_bare = not any(map(model.has, ("head", "masked_lm", "pooler")))
    if is_bare and _is_in_base_model(model, "pooler/kernel"):
        notes.append("It has no pooler, so `pooler_output` is random there.")
    return notes


def write_towers(query: Portable, document: Portable, folder: str) -> list[str]:
    """Writes a dual encoder with separate towers as one model of sentence-transformers."""
    towers = {"query": query, "document": document}
    for name, tower in towers.items():
        _write_transformer(tower, os.path.join(folder, modules.tower_folder(name)))
    modules.write_router(towers, folder)
    return [
        "sentence-transformers 5 and later load it as SentenceTransformer, with one encoder for "
        "`encode_query` and another for `encode_document`."
    ]


def _write_transformer(model: Portable, folder: str) -> str:
    """Writes what `transformers` reads, and returns the name of the class that loads it."""
    config, naming = model.encoder.config, model.encoder.config.weight_names
    heads = () if model.has_own_head else tuple(filter(model.has, _HEADS))
    pools = "head" in heads or ("masked_lm" in heads and not config.heads.masked_lm_activation)
    token_head = model.encoder.usage.token_head if heads else None
    runs: dict[str, list[np.ndarray]] = {}
    for name in sorted(model.weights, key=naming.place):
        part = name.partition("/")[0]
        if _is_in_base_model(model, name) or part in heads or (part == "pooler" and pools):
            theirs = naming.theirs(name, "head" in heads, token_head)
            assert theirs, name
            stored = theirs.name if heads else theirs.name.removeprefix(naming.prefix)
            values = model.weights[name]
            runs.setdefault(stored, []).append(values.T if theirs.transposed else values)
    arrays = {name: np.concatenate(run) if run[1:] else run[0] for name, run in runs.items()}
    write_safetensors(os.path.join(folder, locate.SAFETENSORS), arrays)
    class_name = config.class_prefix + (
        TOKEN_CLASSES[token_head] if token_head else _CLASSES[heads]
    )
    write_json(folder, "config.json", {"architectures": [class_name], **_config(model)})
    model.write_descriptions(folder)
    return class_name


def _is_in_base_model(model: Portable, name: str) -> bool:
    naming = model.encoder.config.weight_names
    theirs = naming.theirs(name)
    return theirs is not None and theirs.name.startswith(naming.prefix)


def _config(model: Portable) -> dict[str, Any]:
    config, tokenizer = model.encoder.config, model.tokenizer
    settings = {key: value for key, value in config.settings().items() if key != "id2label"}
    padding = config.structure.padding_position
    settings["pad_token_id"] = tokenizer.pad_id if padding is None else padding
    # Some families default to the ids of their published vocabulary.
    sides = zip((("bos", "cls"), ("eos", "sep")), tokenizer.vocabulary.template.single, strict=True)
    for names, pieces in sides:
        settings |= {f"{name}_token_id": tokenizer.ids[pieces[0]] for name in names if pieces}
    if model.has("head"):
        count = len(model.weights["head/bias"])
        labels = {index: config.id2label.get(index, f"LABEL_{index}") for index in range(count)}
        settings |= {"id2label": labels, "label2id": {name: i for i, name in labels.items()}}
    return settings
