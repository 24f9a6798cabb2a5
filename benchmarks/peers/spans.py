"""Tags entities and answers questions with `transformers`, as its own examples do.

Tags are learned on each word's first token and judged by seqeval. Answers are judged by
torchmetrics' copy of SQuAD's script.
"""

import copy
import math
import time

import numpy as np
import torch
import transformers as hf
from seqeval.metrics import f1_score
from torchmetrics.functional.text.squad import _compute_f1_score, _normalize_text
from transformers.trainer_pt_utils import get_length_grouped_indices
from turns import take_turns

IGNORED, OVERLAP, LONGEST_ANSWER, BEST = -100, 128, 30, 20


class Model:
    def __init__(self, auto, encoder, length, **config):
        self.tokenizer, self.length = hf.AutoTokenizer.from_pretrained(encoder), length
        self.model = auto.from_pretrained(encoder, **config).eval()

    def padded(self, features):
        def column(name):
            values = [torch.tensor(own[name]) for own in features]
            if not values[0].ndim:
                return torch.stack(values)
            fillers = {"labels": IGNORED, "input_ids": self.tokenizer.pad_token_id}
            return torch.nn.utils.rnn.pad_sequence(values, True, fillers.get(name, 0))

        return {name: column(name) for name in features[0]}

    @torch.inference_mode()
    def outputs(self, features, read, batch=16):
        """Returns `read` of the model's output for each feature. Batches are sorted by length."""
        order = sorted(range(len(features)), key=lambda n: len(features[n]["input_ids"]))
        found, names = {}, self.tokenizer.model_input_names
        for first in range(0, len(order), batch):
            chosen = order[first : first + batch]
            inputs = self.padded([{k: features[n][k] for k in names} for n in chosen])
            found.update(zip(chosen, read(self.model(**inputs)).numpy(), strict=True))
        return [found[n][: len(own["input_ids"])] for n, own in enumerate(features)]

    def epochs(self, rows, count, batch, rate, grouped=False):
        """Trains as `Trainer` does, and yields after each epoch."""
        features, named = self.features(rows), list(self.model.named_parameters())
        groups = [
            {"params": [own for _, own in named if own.ndim > 1], "weight_decay": 0.01},
            {"params": [own for _, own in named if own.ndim == 1], "weight_decay": 0.0},
        ]
        optimizer = torch.optim.AdamW(groups, rate, fused=True)
        steps = count * math.ceil(len(features) / batch)
        schedule = hf.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
        for _ in range(count):
            self.model.train()
            order = torch.randperm(len(features)).tolist()
            if grouped:
                order = get_length_grouped_indices(
                    [len(f["input_ids"]) for f in features], batch, 50
                )
            for first in range(0, len(order), batch):
                inputs = self.padded([features[n] for n in order[first : first + batch]])
                self.model(**inputs).loss.backward()
                torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            self.model.eval()
            yield

    def fine_tune(self, train, validation, **settings):
        """Keeps the weights of the epoch with the best F1 in validation."""
        scored = []
        for _ in self.epochs(train, **settings):
            if validation:
                scored.append((self.validate(validation), copy.deepcopy(self.model.state_dict())))
        if scored:
            self.model.load_state_dict(max(scored, key=lambda own: own[0][0])[1])
        return max(own for own, _ in scored)[1] if scored else None


class Tagger(Model):
    def __init__(self, encoder, length, train):
        tags = sorted({tag for row in train for tag in row["tags"]})
        named = {"id2label": dict(enumerate(tags))} if tags else {}
        super().__init__(hf.AutoModelForTokenClassification, encoder, length, **named)
        self.tags = self.model.config.id2label

    def features(self, rows):
        ids = {tag: number for number, tag in self.tags.items()}
        encoded = self.tokenizer([row["tokens"] for row in rows], is_split_into_words=True)
        self.words = [encoded.word_ids(n) for n in range(len(rows))]

        def labels(row, words):
            pairs = zip(words, [None, *words], strict=False)
            return [IGNORED if w in (None, v) else ids.get(row["tags"][w], 0) for w, v in pairs]

        return [
            {name: own[n] for name, own in encoded.items()} | {"labels": labels(row, self.words[n])}
            for n, row in enumerate(rows)
        ]

    def f1(self, rows, threshold=None):
        logits, answered = self.outputs(self.features(rows), lambda own: own.logits), []
        for row, words, own in zip(rows, self.words, logits, strict=True):
            firsts = {word: self.tags[own[words.index(word)].argmax()] for word in set(words)}
            answered.append([firsts.get(word, "O") for word in range(len(row["tags"]))])
        return f1_score([row["tags"] for row in rows], answered)

    def validate(self, rows):
        return self.f1(rows), None

    def logits(self, texts):
        features = [dict(self.tokenizer(text)) for text in texts]
        return np.concatenate(self.outputs(features, lambda own: own.logits)).tolist()

    def predict(self, rows, batch):
        """Runs the library's pipeline. With batches, the texts are sorted by length."""
        texts = [" ".join(row["tokens"]) for row in rows]
        parts = {"model": self.model, "tokenizer": self.tokenizer, "aggregation_strategy": "first"}
        hf.pipeline("ner", **parts)(sorted(texts, key=len), batch_size=batch)


class Reader(Model):
    def __init__(self, encoder, length, train):
        super().__init__(hf.AutoModelForQuestionAnswering, encoder, length)

    def features(self, rows):
        encoded = self.tokenizer(
            [row["question"].lstrip() for row in rows],
            [row["context"] for row in rows],
            truncation="only_second",
            max_length=self.length,
            stride=OVERLAP,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        self.windows, features = [], []
        for n, row in enumerate(encoded["overflow_to_sample_mapping"]):
            pairs = enumerate(
                zip(encoded.sequence_ids(n), encoded["offset_mapping"][n], strict=True)
            )
            offsets = {token: own for token, (part, own) in pairs if part == 1}
            first = last = 0
            for answer in rows[row]["answers"][:1]:
                start, end = answer["answer_start"], answer["answer_start"] + len(answer["text"])
                if offsets[min(offsets)][0] <= start and end <= offsets[max(offsets)][1]:
                    first = max(token for token, own in offsets.items() if own[0] <= start)
                    last = min(token for token, own in offsets.items() if own[1] >= end)
            self.windows.append((row, offsets))
            inputs = {name: encoded[name][n] for name in self.tokenizer.model_input_names}
            features.append(inputs | {"start_positions": first, "end_positions": last})
        return features

    def predict(self, rows, batch=16):
        """Returns each question's best answer, and by how much that leads no answer."""
        both = self.outputs(
            self.features(rows),
            lambda own: torch.stack([own.start_logits, own.end_logits], 2),
            batch,
        )
        best, nulls = [(-np.inf, "")] * len(rows), [np.inf] * len(rows)
        for (row, offsets), logits in zip(self.windows, both, strict=True):
            nulls[row] = min(nulls[row], logits[0].sum())
            starts, ends = (
                [n for n in np.argsort(-own)[:BEST] if n in offsets] for own in logits.T
            )
            for a, b in ((a, b) for a in starts for b in ends if 0 <= b - a < LONGEST_ANSWER):
                text = rows[row]["context"][offsets[a][0] : offsets[b][1]]
                best[row] = max(best[row], (logits[a, 0] + logits[b, 1], text))
        return [(text, score - null) for (score, text), null in zip(best, nulls, strict=True)]

    def f1(self, rows, threshold=None, found=None):
        scores = []
        for row, (text, lead) in zip(rows, found or self.predict(rows), strict=True):
            given = "" if threshold is not None and lead <= threshold else text
            texts = [own["text"] for own in row["answers"] if _normalize_text(own["text"])]
            scores.append(max(float(_compute_f1_score(given, own)) for own in texts or [""]))
        return float(np.mean(scores))

    def validate(self, rows):
        found = self.predict(rows)
        return max((self.f1(rows, lead, found), float(lead)) for _, lead in found)


def prepare(
    task, work, encoder, length=None, train=(), validation=(), tests=(), seed=0, **settings
):
    torch.manual_seed(seed)
    model = {"tag": Tagger, "answer": Reader}[task](encoder, length, train)
    epochs = model.epochs(train, **settings) if work == "epoch" else None

    def quality():
        threshold = model.fine_tune(train, validation, **settings) if train else None
        return [model.f1(rows, threshold) for rows in tests]

    def timed():
        started = time.perf_counter()
        answers = {
            "quality": quality,
            "logits": lambda: model.logits(tests),
            "epoch": lambda: next(epochs),
            "predict": lambda: model.predict(tests, **settings) and None,
        }[work]()
        return time.perf_counter() - started, answers

    return timed


if __name__ == "__main__":
    take_turns(prepare)
