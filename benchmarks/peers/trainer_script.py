"""The kind of script that Weft replaces: it trains on CSV files with a default `Trainer`.

    python trainer_script.py TRAIN TEST PRECISION FOLDER

It has the epochs, rate and pooling of examples/banking77.yaml, and prints the test accuracy.
"""

import csv
import sys

import torch
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Classifier(torch.nn.Module):
    def __init__(self, labels: int, encoder: str = ENCODER) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(encoder, add_pooling_layer=False)
        self.dropout = torch.nn.Dropout(0.1)
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, labels)

    def forward(self, input_ids, attention_mask, labels):
        states = self.encoder(input_ids, attention_mask=attention_mask).last_hidden_state
        real = attention_mask[..., None]
        logits = self.head(self.dropout((states * real).sum(1) / real.sum(1)))
        return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}


def read(path: str) -> list[dict]:
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def main(train_path: str, test_path: str, precision: str, folder: str) -> None:
    train, test = read(train_path), read(test_path)
    names, tokenizer = (
        sorted({r["category"] for r in train}),
        AutoTokenizer.from_pretrained(ENCODER),
    )

    def encoded(rows: list[dict]) -> list[dict]:
        ids = tokenizer([row["text"] for row in rows], truncation=True, max_length=128)["input_ids"]
        labels = [names.index(row["category"]) for row in rows]
        return [{"input_ids": row, "label": label} for row, label in zip(ids, labels, strict=True)]

    settings = TrainingArguments(
        folder,
        num_train_epochs=5,
        per_device_train_batch_size=32,
        per_device_eval_batch_size=32,
        learning_rate=2e-4,
        warmup_steps=0.1,
        weight_decay=0.01,
        bf16=precision == "bfloat16",
        use_cpu=True,
        save_strategy="no",
        disable_tqdm=True,
    )
    trainer = Trainer(
        Classifier(len(names)), settings, train_dataset=encoded(train), processing_class=tokenizer
    )
    trainer.train()
    logits, labels, _ = trainer.predict(encoded(test))
    trainer.save_model()
    print((logits.argmax(1) == labels).mean())


if __name__ == "__main__":
    main(*sys.argv[1:])
