"""Prints what `transformers` and sentence-transformers compute with published models."""

import json
import sys
from pathlib import Path

import torch
import transformers as hf
from sentence_transformers import SentenceTransformer
from transformers.utils import cached_file

TEXTS = [
    "I can't find my card, and I don't like it!",
    "Wo ist meine Überweisung?  我的卡丢了 🙂",
    "A gripping, funny film. " * 30,
    "",
]


def answers(name, prompts):
    is_classifier = "sst-2" in name
    model = (
        hf.AutoModelForSequenceClassification if is_classifier else hf.AutoModel
    ).from_pretrained(name)
    inputs = hf.AutoTokenizer.from_pretrained(name)(TEXTS, padding=True, return_tensors="pt")
    real = inputs["attention_mask"].bool()
    found = {
        "commit": Path(cached_file(name, "config.json")).parent.name,
        "ids": inputs["input_ids"][real].tolist(),
        "tokens": model.base_model(**inputs).last_hidden_state[real].tolist(),
        "logits": model(**inputs).logits.tolist() if is_classifier else None,
    }
    model.set_attn_implementation("eager")
    again = model.base_model(**inputs).last_hidden_state[real]
    found["rounding"] = (again - torch.tensor(found["tokens"])).abs().max().item()
    del model
    if prompts:
        embedder = SentenceTransformer(name, device="cpu")
        for role, prompt in prompts.items():
            found[role] = embedder.encode(TEXTS, prompt=prompt, normalize_embeddings=True).tolist()
    return found


if __name__ == "__main__":
    with torch.no_grad():
        models = {name: answers(name, own) for name, own in json.loads(sys.argv[1]).items()}
    print(json.dumps({"texts": TEXTS, "models": models}))
