"""The ExampleGen component."""

import functools
from collections.abc import Mapping

from tfx import types
from tfx.proto import example_gen_pb2
from tfx.types import artifact_utils, standard_artifacts

from components.base import step
from components.data import fingerprints
from components.data.example_gen import shards
from components.data.example_gen.rejections import left_out, repaired
from components.data.example_gen.review import review
from components.data.example_gen.splits import split_by
from components.readers.files import find_files
from components.readers.tables import open_data
from schemas.artifacts.manifests import ExamplesManifest
from schemas.artifacts.release import SplitManifest
from schemas.sections.data import UNLABELLED
from schemas.steps.data import ExampleGenConfig
from trainer.io import storage

_SPLITS = ("train", UNLABELLED, "validation", "eval")


class Driver(step.Driver):
    fingerprint = staticmethod(fingerprints.of_data)


class Executor(step.Executor):
    def run(self, config: ExampleGenConfig, examples: types.Artifact) -> None:
        data, folder = config.data, examples.uri
        pieces = self.pieces(config, folder, shards.SPAN_ROWS, shards.SPAN_SIZE)
        convert = functools.partial(shards.convert, artefact=folder)
        found = (find_files(patterns, ("data", name)) for name, patterns in data.tables.items())
        sizes = {path: size for files in found for path, size in files.items()}
        bundles = shards.bundle(pieces, sizes)
        shared = {piece.table.path: piece.table for piece in pieces if piece.shares}
        split = SplitManifest(by=split_by(list(shared.values()), config.roles))
        if split.by == "row":
            bundles = shards.by_row(bundles, self.jobs.map(shards.count_copies, bundles, folder))
        storage.write_manifest(folder, split)

        tally = shards.Tally()
        for report in self.jobs.map(convert, bundles, folder):
            tally.add(report)
        if tally.rows["train"] + tally.rows["validation"] < config.least_to_validate:
            shards.train_on_validation(folder, tally)
            data = data.model_copy(update={"validation": 0.0})

        manifest = ExamplesManifest(
            read=tally.rows.total() + tally.rejected.count + tally.survey.unlabelled.count,
            rejected=tally.rejected.count,
            rows=in_order(tally.rows),
            files=self.digests(pieces, folder),
            warnings=[
                *review(tally, data, config.roles),
                *repaired(tally.survey, folder),
                *passed_over(pieces),
                *left_out(tally.rejected.count, folder),
            ],
        )
        storage.write_manifest(folder, manifest)
        # TFX's own components would report rows without a label as anomalies.
        describe(examples, [split for split in manifest.rows if split != UNLABELLED])

    def digests(self, pieces: list[shards.Piece], scratch: str) -> dict[str, str]:
        """Returns the SHA-256 of each file, or folder of documents, that was read."""
        paths = list(dict.fromkeys(path for piece in pieces for path in piece.table.reader.paths))
        return dict(zip(paths, self.jobs.map(fingerprints.of_path, paths, scratch), strict=True))

    def pieces(
        self, config: ExampleGenConfig, scratch: str, rows: int, size: int
    ) -> list[shards.Piece]:
        """Cuts all files into spans of about `rows` rows or `size` characters."""
        data = config.data
        files = [(name, t) for name in data.tables for t in open_data(data, name, config.roles)]
        plan = functools.partial(shards.plan, rows=rows, size=size)
        plans = self.jobs.map(plan, [table for _, table in files], scratch)
        return [
            shards.Piece(
                f"{number:06}-{part:06}", table, span, name, data.shares if name == "train" else {}
            )
            for number, ((name, table), spans) in enumerate(zip(files, plans, strict=True))
            for part, span in enumerate(spans)
        ]


def passed_over(pieces: list[shards.Piece]) -> list[str]:
    """Returns the readers' warnings about what they did not read."""
    return list(dict.fromkeys(own for piece in pieces for own in piece.table.reader.warnings))


def in_order(rows: Mapping[str, int]) -> dict[str, int]:
    """Returns the row counts in the usual order of the splits, without the empty ones."""
    return {split: rows[split] for split in _SPLITS if rows.get(split)}


def describe(examples: types.Artifact, splits: list[str]) -> None:
    """Sets the properties that TFX's own components read from an `Examples` artifact."""
    examples.split_names = artifact_utils.encode_split_names(splits)
    payload = example_gen_pb2.PayloadFormat.Name(example_gen_pb2.FORMAT_TF_EXAMPLE)
    examples.set_string_custom_property("payload_format", payload)
    examples.set_string_custom_property("file_format", "tfrecords_gzip")


class ExampleGen(
    step.Step,
    executor=Executor,
    driver=Driver,
    inputs={},
    outputs={"examples": standard_artifacts.Examples},
):
    """Reads the user's files into `tf.Example`s that keep their file, line and order."""
