"""Measures the five tasks that do not use BERT against their baselines, with the example specs.

    WEFT_DATA=... .venv/bin/python benchmarks/beyond_bert.py FOLDER [TASK ...]

FOLDER keeps the work, so a second call repeats no finished step.
"""

import collections
import itertools
import math
from pathlib import Path

import numpy as np
from runs import ROOT, estimate, main, run


def minutes(result: dict) -> str:
    return f"{sum(step['seconds'] for step in result['steps'].values()) / 60:.1f} minutes"


def bigrams(result: dict) -> dict[str, list[tuple[int, int]]]:
    """Returns each split's bigrams, as word ids in the vocabulary of the run's model."""
    import tensorflow as tf

    from schemas.spec.file import SpecFile
    from schemas.steps.task import TaskConfig
    from trainer.io import record_io
    from trainer.tasks.base import load_task
    from trainer.tokenizers.words import END, START

    spec, folders = (
        SpecFile(str(ROOT / "examples/wikitext_lm.yaml")).validate()[0],
        result["artifacts"],
    )
    task = load_task(TaskConfig(task=spec.task, model=spec.model), folders["transform_graph"], None)
    pairs = {}
    for split in ("train", "validation", "eval"):
        shards = record_io.list_shards(record_io.split_folder(folders["examples"], split))
        texts = [row["text"].strip() for path in shards for row in record_io.read_rows(path)]
        documents = task.ids(tf.constant(texts)).to_list()
        pairs[split] = [p for ids in documents for p in itertools.pairwise([START, *ids, END])]
    return pairs


def bigram_perplexities(pairs: dict[str, list[tuple[int, int]]]) -> dict[str, float]:
    """Returns two bigram baselines' eval perplexities, each tuned on the validation split."""
    both = collections.Counter(pairs["train"])
    firsts, seconds = map(collections.Counter, zip(*pairs["train"], strict=True))
    followers, leaders = map(collections.Counter, zip(*both, strict=True))

    def jelinek_mercer(first: int, second: int, weight: float) -> float:
        alone = seconds[second] / len(pairs["train"])
        return weight * both[first, second] / firsts[first] + (1 - weight) * alone

    def kneser_ney(first: int, second: int, discount: float) -> float:
        spare = discount * followers[first] * leaders[second] / len(both)
        return (max(both[first, second] - discount, 0) + spare) / firsts[first]

    def perplexity(method, split: str, setting: float) -> float:
        return math.exp(-np.mean(np.log([method(*pair, setting) for pair in pairs[split]])))

    def tuned_perplexity(method) -> float:
        best = min(np.arange(0.05, 1, 0.05), key=lambda x: perplexity(method, "validation", x))
        return round(perplexity(method, "eval", best), 1)

    return {method.__name__: tuned_perplexity(method) for method in (jelinek_mercer, kneser_ney)}


def lstm_lm(folder: Path) -> None:
    result = run(folder, "wikitext", "wikitext_lm")
    pairs, speed = bigrams(result), result["train"]["words_per_second"]
    print(
        f"lstm_lm: {estimate(result, 'perplexity')}; bigrams {bigram_perplexities(pairs)}; "
        f"{len({word for _, word in pairs['train']}):,} words known; {speed:,.0f} a second; "
        f"{minutes(result)}"
    )


def seq2seq(folder: Path) -> None:
    result = run(folder, "multi30k", "multi30k")
    print(f"seq2seq: {estimate(result, 'bleu')}; {minutes(result)}")


def tabular(folder: Path) -> None:
    for model in ("wide_deep", "dnn", "linear", "baseline"):
        result = run(folder, model, "adult", f"task.model={model}")
        area = result["metrics"]["auc"]
        print(
            f"tabular, {model}: {estimate(result, 'accuracy')}; AUC {area:.4f}; {minutes(result)}"
        )


def rnn_classify(folder: Path) -> None:
    result = run(folder, "sst2", "sst2_rnn")
    print(f"rnn_classify: {estimate(result, 'accuracy')}; {minutes(result)}")


def spinn(folder: Path) -> None:
    for trees in ("true", "false"):
        result = run(folder, f"trees-{trees}", "snli_spinn", f"task.trees={trees}")
        print(f"spinn, trees: {trees}: {estimate(result, 'accuracy')}; {minutes(result)}")


if __name__ == "__main__":
    main(__doc__, lstm_lm, seq2seq, tabular, rnn_classify, spinn)
