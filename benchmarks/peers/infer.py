"""Times inference on raw text in sentence-transformers, ONNX Runtime or `transformers`."""

import os
import statistics
import tempfile
import time

import numpy as np
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
from turns import take_turns

BATCH_SIZES = (1, 4, 8, 32)
SHORT_BATCH_SIZES = (8, 16, 32, 64, 128)
CLOCK = time.process_time if os.environ.get("OMP_NUM_THREADS") == "1" else time.perf_counter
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
    """Computes a text's probabilities if there are `labels`, the logit of a text pair, or else the
    normalised mean-pooled vector of a text."""

    def __init__(self, encoder: str, in_pairs: bool, labels: int, attention: str) -> None:
        super().__init__()
        kind = AutoModelForSequenceClassification if in_pairs or labels else AutoModel
        head = {"num_labels": labels} if labels else {}
        self.model = kind.from_pretrained(encoder, attn_implementation=attention, **head)
        self.in_pairs, self.labels = in_pairs, labels

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        first = self.model(**dict(zip(INPUTS, inputs, strict=True)))[0]
        if self.labels:
            return first.softmax(1)
        if self.in_pairs:
            return first[:, 0]
        return torch.nn.functional.normalize((first * inputs[1][..., None]).sum(1))


def in_sorted_batches(tokenizer, length: int, run):
    """Returns a function that gives `run` padded batches of texts of similar length."""

    def answer(items: list, batch: int) -> np.ndarray:
        encoded = tokenizer(items, truncation=True, max_length=length)
        order = np.argsort(list(map(len, encoded["input_ids"])))
        answers = []
        for rows in np.split(order, range(batch, len(order), batch)):
            lists = {name: [encoded[name][row] for row in rows] for name in INPUTS}
            answers.append(run(dict(tokenizer.pad(lists, return_tensors="np"))))
        return np.concatenate(answers)[np.argsort(order)]

    return answer


def by_pytorch(encoder: str, length: int, labels: int):
    model = Answering(encoder, False, labels, "sdpa").eval()

    @torch.inference_mode()
    def run(arrays: dict) -> np.ndarray:
        return model(*(torch.from_numpy(arrays[name]) for name in INPUTS)).numpy()

    return in_sorted_batches(AutoTokenizer.from_pretrained(encoder), length, run)


def by_onnx_runtime(encoder: str, length: int, in_pairs: bool, labels: int, is_int8: bool):
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    tokenizer = AutoTokenizer.from_pretrained(encoder)
    model = Answering(encoder, in_pairs, labels, "eager").eval()
    sample = tokenizer(["one", "one two"], padding=True, return_tensors="pt")
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        axes = {name: {0: "rows", 1: "tokens"} for name in INPUTS}
        inputs = tuple(sample[name] for name in INPUTS)
        torch.onnx.export(
            model, inputs, file.name, input_names=INPUTS, dynamic_axes=axes, dynamo=False
        )
        fused = optimize_model(file.name, "bert")
        print(fused.get_fused_operator_statistics())
        fused = fused.model
        if is_int8:
            untyped = {"DefaultTensorType": onnx.TensorProto.FLOAT}
            quantize_dynamic(fused, file.name, extra_options=untyped)
            fused = onnx.load(file.name)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(fused.SerializeToString(), options)
    return in_sorted_batches(tokenizer, length, lambda arrays: session.run(None, arrays)[0])


def in_bulk(answer, items: list, are_short: bool):
    """Returns a function that times all `items`, at the batch size that is fastest here."""

    def timed(some: list, batch: int) -> tuple[float, list]:
        started = CLOCK()
        answers = answer(some, batch)
        return CLOCK() - started, answers.tolist()

    timed(items[:8], 8)
    sizes, trial = (SHORT_BATCH_SIZES, items) if are_short else (BATCH_SIZES, items[:32])
    best = min(sizes, key=lambda batch: timed(trial, batch)[0])
    print(f"batches of {best}")
    return lambda: timed(items, best)


def one_by_one(encoder: str, texts: list[str], labels: int):
    """Returns a function that measures median latency, with the faster number of threads."""
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    model = AutoModelForSequenceClassification.from_pretrained(encoder, num_labels=labels).eval()

    @torch.inference_mode()
    def latency(text: str) -> float:
        started = CLOCK()
        model(**tokenizer(text, truncation=True, return_tensors="pt")).logits.softmax(1).tolist()
        return CLOCK() - started

    def median(threads: int) -> float:
        torch.set_num_threads(threads)
        return statistics.median(map(latency, texts))

    best = min({1, torch.get_num_threads()}, key=median)
    return lambda: (median(best), None)


def prepare(engine: str, encoder: str, items: list, length: int = 0, labels: int = 0):
    if engine == "transformers":
        return one_by_one(encoder, items, labels)
    in_pairs = isinstance(items[0], list)
    if engine.startswith("ONNX Runtime"):
        answer = by_onnx_runtime(encoder, length, in_pairs, labels, engine.endswith("int8"))
    elif engine == "PyTorch":
        answer = by_pytorch(encoder, length, labels)
    else:
        answer = by_sentence_transformers(encoder, length, in_pairs)
    return in_bulk(answer, list(map(tuple, items)) if in_pairs else items, bool(labels))


if __name__ == "__main__":
    take_turns(prepare)
