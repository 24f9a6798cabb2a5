"""The ExampleGen component."""

import functools
import os

from tfx import types
from tfx.proto import example_gen_pb2
from tfx.types import artifact_utils, standard_artifacts

from components import step
from components.digests import digest_files
from components.example_gen import shards
from components.example_gen.review import review
from components.jobs import map_pieces
from components.readers.table import find_files, open_tables
from schemas.manifests import ExamplesManifest
from schemas.steps import ExampleGenConfig
from trainer import storage

_SPLITS = ("train", "validation", "eval")


class Driver(step.Driver):
    def fingerprint(self, config: ExampleGenConfig) -> str:
        tables = config.data.tables.items()
        return " ".join(digest_files(find_files(files, ("data", name))) for name, files in tables)


class Executor(step.Executor):
    def run(self, config: ExampleGenConfig, examples: types.Artifact) -> None:
        data, folder = config.data, examples.uri
        files = [
            (name, table)
            for name, patterns in data.tables.items()
            for table in open_tables(patterns, ("data", name), data, config.roles)
        ]
        plans = map_pieces(self.beam_pipeline(), shards.plan, [file for _, file in files], folder)
        pieces = [
            shards.Piece(
                f"{number:06}-{part:06}", table, span, name, data.shares if name == "train" else {}
            )
            for number, ((name, table), spans) in enumerate(zip(files, plans, strict=True))
            for part, span in enumerate(spans)
        ]
        convert = functools.partial(shards.convert, artefact=folder)
        tally = shards.Tally()
        for report in map_pieces(self.beam_pipeline(), convert, pieces, folder):
            tally.add(report)

        warnings = review(tally, data)
        if tally.rejected:
            rejected = os.path.join(folder, "rejected")
            warnings.append(f"{tally.rejected:,} rows were left out. Reasons: {rejected}")
        manifest = ExamplesManifest(
            read=tally.rows.total() + tally.rejected,
            rejected=tally.rejected,
            rows={split: tally.rows[split] for split in _SPLITS if tally.rows[split]},
            warnings=warnings,
        )
        storage.write_manifest(folder, manifest)
        describe(examples, list(manifest.rows))


def describe(examples: types.Artifact, splits: list[str]) -> None:
    """Sets what stock components read off an `Examples` artefact."""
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
