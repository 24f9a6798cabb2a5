"""The peer of benchmarks/fine_tuning.py: `transformers`, length-grouped batches, fused AdamW.

Reads the job as JSON from the first line of stdin. For each further line it trains on all rows
once, and prints the seconds. Tokenising and padding are done before the clock starts.
"""

import json
import sys
import time

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers.trainer_pt_utils import get_length_grouped_indices

# What `Trainer` groups by on a whole data set; on a sample of the rows it would group by fewer.
BATCHES_A_GROUP = 50


def main() -> None:
    job = json.loads(sys.stdin.readline())
    texts, size, names = job["texts"], job["batch_size"], sorted(set(job["labels"]))
    tokenizer = AutoTokenizer.from_pretrained(job["encoder"])
    model = AutoModelForSequenceClassification.from_pretrained(
        job["encoder"], num_labels=len(names)
    )
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), job["rate"], weight_decay=0.01, fused=True)
    cut = {"truncation": True, "max_length": job["max_length"]}
    lengths = [len(ids) for ids in tokenizer(texts, **cut)["input_ids"]]

    def batch(rows: list[int]) -> dict:
        inputs = tokenizer([texts[row] for row in rows], padding=True, return_tensors="pt", **cut)
        return {**inputs, "labels": torch.tensor([names.index(job["labels"][row]) for row in rows])}

    for _ in sys.stdin:
        order = get_length_grouped_indices(lengths, size, BATCHES_A_GROUP)
        batches = [batch(order[first : first + size]) for first in range(0, len(order), size)]
        started = time.perf_counter()
        for inputs in batches:
            with torch.autocast("cpu", torch.bfloat16, enabled=job["precision"] == "bfloat16"):
                loss = model(**inputs).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        print(time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    main()
