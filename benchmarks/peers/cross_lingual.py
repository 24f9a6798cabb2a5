"""Fine-tunes a classifier on mean pooling, and prints its label for each test row.

python cross_lingual.py ENCODER TRAIN TEST SETTINGS
"""

import json
import sys

import torch
from trainer_script import Classifier, read
from transformers import AutoTokenizer, get_linear_schedule_with_warmup


def main(encoder: str, train_path: str, test_path: str, settings: dict) -> None:
    torch.manual_seed(0)
    train, test, size = read(train_path), read(test_path), settings["batch_size"]
    names = sorted({row["label"] for row in train})
    tokenizer, model = AutoTokenizer.from_pretrained(encoder), Classifier(len(names), encoder)

    def answer(rows: list[dict], labels: list[int], precision: str) -> dict:
        inputs = tokenizer([row["text"] for row in rows], padding=True, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            return model(inputs["input_ids"], inputs["attention_mask"], torch.tensor(labels))

    epochs = (torch.randperm(len(train)).split(size) for _ in range(settings["epochs"]))
    batches = [[train[row] for row in batch] for epoch in epochs for batch in epoch]
    groups = [
        {"params": [own for own in model.parameters() if own.ndim > 1], "weight_decay": 0.01},
        {"params": [own for own in model.parameters() if own.ndim == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, settings["learning_rate"], fused=True)
    schedule = get_linear_schedule_with_warmup(optimizer, len(batches) // 10, len(batches))
    model.train()
    for rows in batches:
        labels = [names.index(row["label"]) for row in rows]
        answer(rows, labels, settings["precision"])["loss"].backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()

    model.eval()
    with torch.no_grad():
        parts = (test[first : first + size] for first in range(0, len(test), size))
        logits = torch.cat([answer(rows, [0] * len(rows), "float32")["logits"] for rows in parts])
    print(json.dumps([names[index] for index in logits.argmax(1)]))


if __name__ == "__main__":
    main(*sys.argv[1:4], json.loads(sys.argv[4]))
