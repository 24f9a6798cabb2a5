"""Times a training epoch in `transformers`, with length-grouped batches and fused AdamW.

Tokenising and padding are done before the clock starts.
"""

import time

import torch
from transformers import (
    AutoTokenizer,
    BertForMaskedLM,
    BertForSequenceClassification,
)
from transformers.trainer_pt_utils import get_length_grouped_indices
from turns import take_turns

# `Trainer` uses this group size on a full data set, but would use a smaller one on our sample.
BATCHES_PER_GROUP = 50
IGNORED = -100


def padded(lists: list[list[int]], padding: int = 0) -> torch.Tensor:
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, lists)), True, padding)


def classification(encoder: str, rows: list[dict]):
    names = sorted({row["label"] for row in rows})
    model = BertForSequenceClassification.from_pretrained(encoder, num_labels=len(names))
    texts = [row["text"] for row in rows]
    ids = AutoTokenizer.from_pretrained(encoder)(texts, truncation=True, max_length=128)
    labels = torch.tensor([names.index(row["label"]) for row in rows])
    return model, ids["input_ids"], lambda chosen: labels[chosen]


def masked_lm(encoder: str, records: list[list]):
    def labels(ids: list[int], positions: list[int], originals: list[int]) -> list[int]:
        hidden = dict(zip(positions, originals, strict=True))
        return [hidden.get(position, IGNORED) for position in range(len(ids))]

    return (
        BertForMaskedLM.from_pretrained(encoder),
        [record[0] for record in records],
        lambda chosen: padded([labels(*records[row]) for row in chosen], IGNORED),
    )


def prepare(encoder, batch, rate, precision, rows=None, records=None, masked_only=False):
    model, ids, labels_of = classification(encoder, rows) if rows else masked_lm(encoder, records)
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), rate, weight_decay=0.01, fused=True)

    def loss_of(inputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        if not masked_only:
            return model(inputs, attention_mask=inputs != 0, labels=labels).loss
        states = model.bert(inputs, attention_mask=inputs != 0).last_hidden_state
        chosen = labels != IGNORED
        return torch.nn.functional.cross_entropy(model.cls(states[chosen]), labels[chosen])

    def epoch() -> tuple[float, None]:
        order = get_length_grouped_indices(list(map(len, ids)), batch, BATCHES_PER_GROUP)
        groups = [order[first : first + batch] for first in range(0, len(order), batch)]
        batches = [(padded([ids[row] for row in group]), labels_of(group)) for group in groups]
        started = time.perf_counter()
        for inputs, labels in batches:
            with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
                loss = loss_of(inputs, labels)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
        return time.perf_counter() - started, None

    return epoch


if __name__ == "__main__":
    take_turns(prepare)
