"""Times a family's training steps and its embedding in `transformers`, in both precisions.

Batches are grouped by length, AdamW is fused, and training rows are tokenised beforehand.
"""

import copy
import time

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from turns import take_turns

PRECISIONS = ("bfloat16", "float32")


def timed(work, *arguments) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def prepare(encoder: str, groups: list[list[dict]], texts: list[str], rate: float):
    names = sorted({row["label"] for rows in groups for row in rows})
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=len(names))
    optimizer = torch.optim.AdamW(model.train().parameters(), rate, weight_decay=0.01, fused=True)
    # Converted weights are faster than autocast where no gradients are needed.
    embedders = {
        "float32": model.base_model,
        "bfloat16": copy.deepcopy(model.base_model).bfloat16(),
    }

    def padded(texts: list[str]) -> dict:
        return tokenizer(texts, padding=True, return_tensors="pt")

    def batch(rows: list[dict]) -> dict:
        labels = torch.tensor([names.index(row["label"]) for row in rows])
        return {**padded([row["text"] for row in rows]), "labels": labels}

    def train(precision: str, batches: list[dict]) -> None:
        model.train()
        for inputs in batches:
            with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
                loss = model(**inputs).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()

    @torch.inference_mode()
    def embed(precision: str) -> None:
        ordered, embedder = sorted(texts, key=len), embedders[precision].eval()
        for first in range(0, len(ordered), 32):
            inputs = padded(ordered[first : first + 32])
            states = embedder(**inputs).last_hidden_state.float()
            torch.nn.functional.normalize((states * inputs["attention_mask"][..., None]).sum(1))

    batches = list(map(batch, groups))
    faster = min(PRECISIONS, key=lambda own: min(timed(train, own, batches[1:2]) for _ in "ab"))

    def one_round() -> tuple[float, dict]:
        seconds = timed(train, faster, batches)
        return seconds, {"faster": faster, **{own: timed(embed, own) for own in PRECISIONS}}

    return one_round


if __name__ == "__main__":
    take_turns(prepare)
