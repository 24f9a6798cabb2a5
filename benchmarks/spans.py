"""Measures `tag` and `answer` beside `transformers`, at equal settings.

    WEFT_DATA=... .venv/bin/python -m benchmarks.spans FOLDER [PART ...]

FOLDER keeps the work. Give each part that times something a call of its own.
"""

import gzip
import json
import random
from pathlib import Path

import numpy as np

from benchmarks.runs import WEFT, estimate, main, run
from benchmarks.speed.inputs import MINILM, data_path, write_spec
from benchmarks.speed.rounds import Peer, alternate, clocked, command, compared, rate
from schemas.tasks.answer import DEFAULT_READER

NER = "dslim/bert-base-NER"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
BATCH, LENGTH = 16, 384


def sentences(name: str) -> list[dict]:
    """Reads a CoNLL file without Weft's reader. xSID has positions in its first column."""
    blocks = data_path(name).read_text(encoding="utf-8").replace("\n\t\n", "\n\n").split("\n\n")
    tables = ([line.split("\t") for line in own.split("\n") if "\t" in line] for own in blocks)
    return [
        {"tokens": [own[len(own) > 2] for own in table], "tags": [own[-1] for own in table]}
        for table in tables
        if table
    ]


def articles(name: str) -> list[list[dict]]:
    """Returns the questions of each article in a file of SQuAD."""
    return [
        [
            {"context": part["context"], **asked}
            for part in own["paragraphs"]
            for asked in part["qas"]
        ]
        for own in json.loads(gzip.decompress(data_path(name).read_bytes()))["data"]
    ]


def xquad_sample(step: int) -> list[dict]:
    return [row for own in articles("xquad/xquad.en.json.gz") for row in own][::step]


def written(folder: Path, **splits: list[dict]) -> list[str]:
    """Writes each split, and returns the overrides that name the files."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in splits.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return [f"data.{name}={folder / name}.jsonl" for name in splits]


def peer(**job: object) -> list:
    (side := Peer("spans.py", **job))()
    side.close()
    return side.answers


def export_of(result: dict) -> str:
    return str(Path(result["artifacts"]["model"], "Format-Serving"))


def logits(folder: Path) -> None:
    """Exports a published tagger untrained, and compares the logits of the exported weights."""
    import tensorflow as tf

    from trainer.encoders import pretrained, weights
    from trainer.tasks.spans.base import TokenNetwork
    from trainer.tasks.spans.reading import read
    from trainer.tokenizers.tokenizer import Tokenizer

    texts = [" ".join(row["tokens"]) for row in sentences("wnut17/test.conll")[::25]]
    rows = [
        {"text": f"{own} {n}", "label": [[0, len(own), own]]}
        for n, own in enumerate(("PER", "ORG", "LOC", "MISC") * 2)
    ]
    files = written(folder / "ner", train=rows[:4], eval=rows[4:])
    settings = "data.validation=0", "train.epochs=0", f"model.encoder={NER}", "gate=[]"
    encoder = pretrained.find(export_of(run(folder, "ner", "wnut17", *files, *settings)))
    tags = list(encoder.config.id2label.values())
    network, tokenizer = TokenNetwork(encoder.config, len(tags), 0), Tokenizer(encoder.vocabulary)
    weights.warm_start(network.named_variables(), weights.read_weights(encoder.weight_files), [])
    ours = network.read(read(tokenizer, tokenizer(tf.constant(texts)).ids, 512, None)).numpy()
    order = [tags.index(tag) for _, tag in sorted(pretrained.find(NER).config.id2label.items())]
    gap = np.abs(ours[:, order] - peer(task="tag", work="logits", encoder=NER, tests=texts)).max()
    print(f"{NER}: the logits of {len(ours):,} tokens differ by at most {gap:.1e}")


def untrained_reader(folder: Path, rows: list[dict]) -> dict:
    files = written(folder / "xquad", train=xquad_sample(1)[1:5], eval=rows)
    return run(
        folder,
        "xquad",
        "squad2",
        *files,
        "data.validation=0",
        "train.epochs=0",
        "evaluate.slices=[]",
    )


def xquad(folder: Path) -> None:
    """Judges a published reader untrained, on every fifth question."""
    rows = xquad_sample(5)
    result = untrained_reader(folder, rows)
    [theirs] = peer(
        task="answer", work="quality", encoder=DEFAULT_READER, length=LENGTH, tests=[rows]
    )
    print(f"XQuAD, {len(rows)} questions: {estimate(result, 'f1')}; the peer {theirs:.4f}")


def wnut(folder: Path) -> None:
    ours = estimate(run(folder, "wnut", "wnut17"), "f1")
    print(f"WNUT 2017: {ours}", flush=True)
    train, validation, test = (sentences(f"wnut17/{own}.conll") for own in ("train", "dev", "test"))
    splits = {"train": train, "validation": validation, "tests": [test], "grouped": True}
    [theirs] = peer(
        task="tag", work="quality", encoder=MINILM, count=3, batch=BATCH, rate=2e-4, **splits
    )
    print(f"WNUT 2017: the peer {theirs:.4f}")


def xsid(folder: Path) -> None:
    """Learns from English for eight epochs, and is judged on English and on German."""
    tests = {own: sentences(f"xsid/{own}.test.conll") for own in ("en", "de")}
    rows = [row | {"language": language} for language, own in tests.items() for row in own]
    settings = *written(folder / "xsid", eval=rows), "evaluate.slices=[language]", "train.epochs=8"
    slices = run(folder, "xsid", "xsid_slots", *settings)["slices"]
    print("xSID:", {own["value"]: own["metrics"]["f1"] for own in slices}, flush=True)
    job = {"train": sentences("xsid/en.valid.conll"), "tests": list(tests.values())}
    theirs = peer(
        task="tag", work="quality", encoder=MULTILINGUAL, count=8, batch=BATCH, rate=2e-4, **job
    )
    print(f"xSID: the peer {dict(zip(tests, theirs, strict=True))}")


def few_sentences(folder: Path) -> None:
    """Learns xSID's 300 English sentences with the default encoder and the default 16 epochs."""
    settings = f"data.eval={data_path('xsid/en.test.conll')}", f"model.encoder={MINILM}"
    print(f"xSID in English: {estimate(run(folder, 'few', 'xsid_slots', *settings), 'f1')}")
    job = {"train": sentences("xsid/en.valid.conll"), "tests": [sentences("xsid/en.test.conll")]}
    [theirs] = peer(
        task="tag", work="quality", encoder=MINILM, count=16, batch=BATCH, rate=2e-4, **job
    )
    print(f"xSID in English: the peer {theirs:.4f}")


def squad2(folder: Path) -> None:
    """Fine-tunes the default reader for one epoch on a sample. The splits share no article."""
    every, draw = articles("squad2_dev_half/dev-v2.0.json.gz"), random.Random(0)
    sizes = {
        "train": (every[:10], 160),
        "validation": (every[10:12], 80),
        "eval": (every[12:], 160),
    }
    splits = {
        name: draw.sample([row for article in own for row in article], count)
        for name, (own, count) in sizes.items()
    }
    result = run(
        folder, "squad2", "squad2", *written(folder / "sample", **splits), "train.epochs=1"
    )
    print(f"SQuAD 2.0: {estimate(result, 'f1')}; {result['references']}", flush=True)
    settings = {"length": LENGTH, "count": 1, "batch": BATCH, "rate": 5e-5}
    tests = [splits.pop("eval")]
    [theirs] = peer(
        task="answer", work="quality", encoder=DEFAULT_READER, tests=tests, **splits, **settings
    )
    print(f"SQuAD 2.0: the peer {theirs:.4f}")


def training(folder: Path, task: str, rows: list[dict], rounds: int, **job: object) -> None:
    from benchmarks.speed.training import Ours

    ours = Ours(write_spec(folder / f"{task}-speed", rows, task=task, train={"epochs": 0}))
    job |= {"task": task, "work": "epoch", "train": rows, "count": 9, "batch": BATCH, "rate": 5e-5}
    sides = {
        "Weft": ours.epoch("float32"),
        "`transformers`": Peer("spans.py", **job),
    }
    if len(rows) > BATCH:
        sides["the same, grouped by length"] = Peer("spans.py", grouped=True, **job)
    print(
        *compared(f"Training `{task}`", alternate(sides, rounds), rate(len(rows), "rows")), sep="\n"
    )


def predicting(export: str, rows: list[dict], rounds: int, **job: object) -> None:
    from trainer.io.exported import Exported, batches

    model = Exported(export)
    raw = [row | {"text": " ".join(row.get("tokens", ()))} for row in rows]
    names = [role.name for role in model.manifest.inputs]

    def answer() -> None:
        for batch in batches(raw):
            model.answer({name: [row[name] for row in batch] for name in names})

    job |= {"work": "predict", "tests": rows}
    sides = {
        "Weft": clocked(answer),
        "`transformers`, row by row": Peer("spans.py", batch=1, **job),
        "the same, in sorted batches": Peer("spans.py", batch=BATCH, **job),
    }
    seconds = alternate(sides, rounds)
    print(*compared(f"Predicting `{job['task']}`", seconds, rate(len(rows), "rows")), sep="\n")


def tag_training(folder: Path) -> None:
    training(folder, "tag", sentences("wnut17/train.conll")[::12], 2, encoder=MINILM)


def answer_training(folder: Path) -> None:
    training(folder, "answer", xquad_sample(75), 2, encoder=DEFAULT_READER, length=LENGTH)


def tag_predicting(folder: Path) -> None:
    rows, export = sentences("wnut17/test.conll")[::8], export_of(run(folder, "wnut", "wnut17"))
    # A random head would make the peer assemble an entity of almost every word.
    converted = folder / "wnut-hf"
    if not converted.exists():
        command(WEFT, "checkpoint", "convert", export, converted)
    predicting(export, rows, 2, task="tag", encoder=str(converted))


def answer_predicting(folder: Path) -> None:
    export = export_of(untrained_reader(folder, xquad_sample(5)))
    predicting(export, xquad_sample(50), 2, task="answer", encoder=DEFAULT_READER, length=LENGTH)


if __name__ == "__main__":
    timed = tag_training, answer_training, tag_predicting, answer_predicting
    main(__doc__, logits, xquad, wnut, xsid, few_sentences, squad2, *timed)
