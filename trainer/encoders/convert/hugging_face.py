"""Writes a folder for `transformers`, and for sentence-transformers if it is an embedding model."""

import os
from typing import Any

from trainer.checkpoint import locate, names
from trainer.encoders.convert.portable import Portable, write_json
from trainer.encoders.pretrained import write_safetensors

_HEADS = {
    (): "BertModel",
    ("head",): "BertForSequenceClassification",
    ("masked_lm",): "BertForMaskedLM",
    ("next_sentence",): "BertForNextSentencePrediction",
    ("masked_lm", "next_sentence"): "BertForPreTraining",
}


def write(model: Portable, folder: str) -> list[str]:
    """Writes the model, and returns notes for the user."""
    heads = tuple(filter(model.has, ("head", "masked_lm", "next_sentence")))
    arrays = {}
    for name, values in model.weights.items():
        theirs = names.hugging_face(name)
        assert theirs, name
        stored = theirs.name if heads else theirs.name.removeprefix("bert.")
        arrays[stored] = values.T if theirs.transposed else values
    write_safetensors(os.path.join(folder, locate.SAFETENSORS), arrays)
    write_json(folder, "config.json", {"architectures": [_HEADS[heads]], **_config(model)})
    model.write_descriptions(folder)

    notes = [f"`transformers` loads it as {_HEADS[heads]}."]
    if model.encoder.usage.similarity:
        _write_modules(model, folder)
        notes.append("sentence-transformers loads it as SentenceTransformer.")
    if not heads and not model.has("pooler"):
        notes.append("It has no pooler, so `pooler_output` is random there.")
    return notes


def _config(model: Portable) -> dict[str, Any]:
    config = model.encoder.config
    settings = config.model_dump(exclude={"id2label"})
    settings["pad_token_id"] = model.encoder.vocabulary.pieces.index(model.special("[PAD]"))
    if model.has("head"):
        count = len(model.weights["head/bias"])
        labels = {index: config.id2label.get(index, f"LABEL_{index}") for index in range(count)}
        settings |= {"id2label": labels, "label2id": {name: i for i, name in labels.items()}}
    return settings


def _write_modules(model: Portable, folder: str) -> None:
    """Writes the modules in the layout of sentence-transformers 2, which later releases read."""
    usage, hidden = model.encoder.usage, model.encoder.config.hidden_size
    pooling = usage.pooling or "pooler"
    kinds = ["Transformer", "Pooling"]
    flags = {
        "word_embedding_dimension": hidden,
        "pooling_mode_cls_token": pooling != "mean",
        "pooling_mode_mean_tokens": pooling == "mean",
    }
    write_json(folder, "1_Pooling/config.json", flags)
    if pooling == "pooler":
        kinds.append("Dense")
        dense = {"in_features": hidden, "out_features": hidden, "bias": True}
        tanh = {"activation_function": "torch.nn.modules.activation.Tanh"}
        write_json(folder, "2_Dense/config.json", dense | tanh)
        kernel, bias = model.weights["pooler/kernel"], model.weights["pooler/bias"]
        path = os.path.join(folder, "2_Dense", locate.SAFETENSORS)
        write_safetensors(path, {"linear.weight": kernel.T, "linear.bias": bias})
    if usage.similarity == "cosine":
        kinds.append("Normalize")
    modules = [
        {
            "idx": index,
            "name": str(index),
            "path": f"{index}_{kind}" if index else "",
            "type": f"sentence_transformers.models.{kind}",
        }
        for index, kind in enumerate(kinds)
    ]
    write_json(folder, "modules.json", modules)
    write_json(folder, "sentence_bert_config.json", {"max_seq_length": model.max_length})
    write_json(
        folder, "config_sentence_transformers.json", {"similarity_fn_name": usage.similarity}
    )
