"""Prints what `transformers` or sentence-transformers answers with each model in a folder."""

import json
import sys
from pathlib import Path

import torch
import transformers as hf
from sentence_transformers import SentenceTransformer


def embed(folder, texts):
    model = SentenceTransformer(str(folder), device="cpu")
    unit = {"normalize_embeddings": model.similarity_fn_name == "cosine"}
    return {
        "answers": model.encode(texts).tolist(),
        "query": model.encode_query(texts, **unit).tolist(),
        "document": model.encode_document(texts, **unit).tolist(),
        "similarity": model.similarity_fn_name,
    }


def answer(folder, texts):
    [name] = hf.AutoConfig.from_pretrained(folder).architectures
    model, report = getattr(hf, name).from_pretrained(folder, output_loading_info=True)
    inputs = hf.AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        outputs = model(**inputs)
    main = next(key for key in ("logits", "prediction_logits", "pooler_output") if key in outputs)
    return {
        "class": name,
        "misfits": sorted(str(key) for keys in report.values() for key in keys),
        "labels": list(model.config.id2label.values()),
        "answers": outputs[main].tolist(),
        "next_sentence": outputs.get("seq_relationship_logits", torch.zeros(0)).tolist(),
    }


def main(root, texts):
    results = {
        folder.name: (embed if (folder / "modules.json").exists() else answer)(folder, texts)
        for folder in Path(root).iterdir()
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
