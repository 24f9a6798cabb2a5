"""Times masked-LM training against `transformers`, with the same dropout, clipping and AdamW.

Weft's time also includes reading, shuffling and packing its records.
"""

import itertools
import json
from pathlib import Path

from benchmarks.runs import WEFT
from benchmarks.speed.inputs import TINY_BERT, abstracts, write_spec
from benchmarks.speed.rounds import Peer, Row, Side, alternate, clocked, command, compared, rate
from schemas.sections.runtime import Hardware
from schemas.spec.file import SpecFile
from schemas.steps.task import TaskConfig
from trainer.encoders.pretrained import Pretrained
from trainer.io.record_io import list_shards, read_shards, split_folder
from trainer.tasks.base import load_task
from trainer.training.distribution.micro_batches import resolve_strands, set_threads
from trainer.training.inputs import Records
from trainer.training.step import Learner

BATCH, RATE = 32, 2e-4


class Ours:
    """Weft's side of the benchmark. It runs the pipeline to build a spec's records."""

    def __init__(self, path: str) -> None:
        self._spec = spec = SpecFile(path).validate()[0]
        folders = json.loads(command(WEFT, "run", path, "--json"))["artifacts"]
        # Choose the hardware settings as the Trainer would for a long run.
        width = Pretrained.load(folders["encoder"]).config.hidden_size
        self.hardware = resolve_strands(
            Hardware(), spec.train, width, 10_000, spec.task.strand_rows
        )
        set_threads(self.hardware)
        config = TaskConfig(task=spec.task, model=spec.model)
        self.task = load_task(config, folders["transform_graph"], folders["encoder"])
        shards = list_shards(split_folder(folders["records"], "train"))
        self.records = Records(shards, sum(1 for _ in read_shards(shards)), self.task.layout)

    def epoch(self, precision: str) -> Side:
        settings = self._spec.train.model_copy(update={"precision": precision})
        learner = Learner(self.task, settings, self.hardware)
        size = settings.batch_size
        batches = self.records.shuffled(size, 0, self.task.vary, learner.feed.cut)
        stream = enumerate(learner.feed.reader(batches)(batches))

        def train() -> None:
            for step, share in itertools.islice(stream, self.records.steps_per_epoch(size)):
                learner.learn(share, step, RATE)

        return clocked(train)

    def unpacked(self) -> dict:
        return next(iter(self.records.in_order(self.records.count, lambda features: features)))


def masked_lm(folder: Path) -> list[Row]:
    """Times masked-LM training. The peer trains on Weft's records, with the same masks."""
    rows = [{"text": text} for text in itertools.islice(abstracts().values(), 80)]
    task = {"type": "pretrain", "next_sentence": False}
    spec = {"task": task, "model": {"encoder": TINY_BERT}, "train": {"epochs": 0}}
    ours = Ours(write_spec(folder, rows, **spec))
    features = ours.unpacked()
    columns = features["input"].ids, features["masked_lm_positions"], features["masked_lm_ids"]
    records = list(zip(*(column.to_list() for column in columns), strict=True))
    job = {"encoder": TINY_BERT, "batch": BATCH, "rate": RATE, "precision": "float32"}
    sides = {
        "Weft": ours.epoch("float32"),
        "`transformers`": Peer("train.py", records=records, **job),
        "the same, with its head on masked places only": Peer(
            "train.py", records=records, masked_only=True, **job
        ),
    }
    return compared("Masked-LM training", alternate(sides, 3), rate(len(records), "records"))
