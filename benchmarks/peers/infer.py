"""Times float32 inference on raw text in sentence-transformers, ONNX Runtime or `transformers`."""

import statistics
import tempfile
import time

import numpy as np
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from turns import take_turns

BATCH_SIZES = (1, 4, 8, 32)
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def by_sentence_transformers(encoder: str, length: int, in_pairs: bool):
    from sentence_transformers import CrossEncoder, SentenceTransformer

    if in_pairs:
        model = CrossEncoder(encoder, max_length=length, activation_fn=torch.nn.Identity())
        return lambda pairs, batch: model.predict(pairs, batch_size=batch)
    model = SentenceTransformer(encoder)
    model.max_seq_length = length
    return lambda texts, batch: model.encode(texts, batch_size=batch)


class Answering(torch.nn.Module):
    """Computes the logit of a text pair, or the normalised mean-pooled vector of a text."""

    def __init__(self, encoder: str, in_pairs: bool) -> None:
        super().__init__()
        kind = AutoModelForSequenceClassification if in_pairs else AutoModel
        self.model, self.in_pairs = (
            kind.from_pretrained(encoder, attn_implementation="eager"),
            in_pairs,
        )

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        first = self.model(**dict(zip(INPUTS, inputs, strict=True)))[0]
        if self.in_pairs:
            return first[:, 0]
        return torch.nn.functional.normalize((first * inputs[1][..., None]).sum(1))


def by_onnx_runtime(encoder: str, length: int, in_pairs: bool):
    import onnxruntime
    from onnxruntime.transformers.optimizer import optimize_model

    tokenizer, model = AutoTokenizer.from_pretrained(encoder), Answering(encoder, in_pairs).eval()
    sample = tokenizer(["one", "one two"], padding=True, return_tensors="pt")
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        axes = {name: {0: "rows", 1: "tokens"} for name in INPUTS}
        inputs = tuple(sample[name] for name in INPUTS)
        torch.onnx.export(
            model, inputs, file.name, input_names=INPUTS, dynamic_axes=axes, dynamo=False
        )
        fused = optimize_model(file.name, "bert").model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(fused, options)

    def answer(items: list, batch: int) -> np.ndarray:
        encoded = tokenizer(items, truncation=True, max_length=length)
        order = np.argsort(list(map(len, encoded["input_ids"])))
        answers = []
        for rows in np.split(order, range(batch, len(order), batch)):
            lists = {name: [encoded[name][row] for row in rows] for name in INPUTS}
            answers.append(session.run(None, dict(tokenizer.pad(lists, return_tensors="np")))[0])
        return np.concatenate(answers)[np.argsort(order)]

    return answer


def in_bulk(answer, items: list):
    """Returns a function that times all `items`, at the batch size that is fastest here."""

    def timed(some: list, batch: int) -> tuple[float, list]:
        started = time.perf_counter()
        answers = answer(some, batch)
        return time.perf_counter() - started, answers.tolist()

    timed(items[:8], 8)
    best = min(BATCH_SIZES, key=lambda batch: timed(items[:32], batch)[0])
    print(f"batches of {best}")
    return lambda: timed(items, best)


def one_by_one(encoder: str, texts: list[str], labels: int):
    """Returns a function that measures median latency, with the faster number of threads."""
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=labels).eval()

    @torch.inference_mode()
    def latency(text: str) -> float:
        started = time.perf_counter()
        model(**tokenizer(text, truncation=True, return_tensors="pt")).logits.softmax(1).tolist()
        return time.perf_counter() - started

    def median(threads: int) -> float:
        torch.set_num_threads(threads)
        return statistics.median(map(latency, texts))

    best = min({1, torch.get_num_threads()}, key=median)
    return lambda: (median(best), None)


def prepare(engine: str, encoder: str, items: list, length: int = 0, labels: int = 0):
    if engine == "transformers":
        return one_by_one(encoder, items, labels)
    load = by_onnx_runtime if engine == "ONNX Runtime" else by_sentence_transformers
    in_pairs = isinstance(items[0], list)
    return in_bulk(load(encoder, length, in_pairs), list(map(tuple, items)) if in_pairs else items)


if __name__ == "__main__":
    take_turns(prepare)
