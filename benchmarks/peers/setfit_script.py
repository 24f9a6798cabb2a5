"""Trains SetFit on FOLDER/train.csv with ITERATIONS, and prints its accuracy on test.csv."""

import contextlib
import json
import sys
import time
import uuid

from datasets import Dataset, fingerprint
from setfit import SetFitModel, Trainer, TrainingArguments
from sklearn.metrics import accuracy_score

# `datasets` 5.2 cannot pickle a table of PyArrow 27 to fingerprint it, and nothing here is cached.
fingerprint.Hasher.hash = classmethod(lambda *_: uuid.uuid4().hex[:16])

folder, iterations = sys.argv[1], int(sys.argv[2])
with contextlib.redirect_stdout(sys.stderr):
    train, test = (Dataset.from_csv(f"{folder}/{split}.csv") for split in ("train", "test"))
    model = SetFitModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    settings = TrainingArguments(
        output_dir=f"{folder}/setfit",
        num_iterations=iterations,
        save_strategy="no",
        report_to="none",
    )
    trainer = Trainer(model=model, args=settings, train_dataset=train)
    started = time.process_time()
    trainer.train()
    seconds = time.process_time() - started
    # `Trainer.evaluate` would download its metric's script.
    accuracy = accuracy_score(list(test["label"]), model.predict(list(test["text"])))
print(json.dumps({"accuracy": accuracy, "training CPU s": round(seconds)}))
