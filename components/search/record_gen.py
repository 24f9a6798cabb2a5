"""The RecordGen component of the search tasks."""

from typing import cast

from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.base.jobs import Reports
from components.base.task_source import TaskSource
from components.data.anomalies import refuse_blocking
from components.data.example_gen.component import describe
from components.data.record_gen import SPLITS
from components.search.lists import Counts, ListJob
from components.search.stores import Corpus, query_shards
from schemas.artifacts.manifests import CorpusManifest, RecordsManifest
from schemas.errors import InputError, Problem
from schemas.steps.task import TaskConfig
from trainer.io import storage
from trainer.tasks.search.base import SearchTask


class Executor(step.Executor):
    def run(
        self,
        config: TaskConfig,
        examples: types.Artifact,
        queries: types.Artifact,
        anomalies: types.Artifact,
        transform_graph: types.Artifact,
        encoder: types.Artifact,
        records: types.Artifact,
    ) -> None:
        refuse_blocking(anomalies, config.task.roles)
        source = TaskSource.of(config, transform_graph, encoder)
        task = cast(SearchTask, source.load())
        # Synthetic validation queries are for the Indexer, which searches the whole corpus.
        synthetic = storage.read_manifest(examples.uri, CorpusManifest).synthetic
        wanted = [split for split in SPLITS if split == "train" or split not in synthetic]
        splits = {path: split for split in wanted for path in query_shards(queries.uri, split)}
        job = ListJob(source, Corpus.of(examples.uri), splits, records.uri, Reports(records.uri))
        counts = job.run(self.jobs.pipeline())

        if counts["train without relevant"] == counts["train queries"]:
            message = (
                f"no training label is {task.options.relevant_from:g} or more, so no document "
                "counts as relevant. Set the lowest label that does."
            )
            raise InputError(Problem(message, key=("task", "relevant_from")))
        rows = {split: counts[split] for split in SPLITS if counts[split]}
        manifest = RecordsManifest(rows=rows, warnings=_warnings(task, counts))
        storage.write_manifest(records.uri, manifest)
        describe(records, list(rows))


def _warnings(task: SearchTask, counts: Counts) -> list[str]:
    options, queries = task.options, counts["train queries"] + counts["validation queries"]
    findings = [
        (
            counts["long_queries"],
            f"{queries:,} queries were cut to {task.query_length} tokens. Raise task.query_length.",
        )
    ]
    if task.cut_warning:
        findings += [
            (counts["cut"], f"{counts['pairs']:,} documents in training {task.cut_warning}")
        ]
    if options.compares_documents:
        text = "training queries have no relevant document, and were left out."
        findings += [(counts["train without relevant"], f"{counts['train queries']:,} {text}")]
    if (options.negatives or options.default_negatives).source != "random":
        text = "negatives were drawn at random, because their queries had too few candidates."
        findings += [(counts["drawn"], f"{counts['negatives']:,} {text}")]
    return [f"{count:,} of {text}" for count, text in findings if count]


class RecordGen(
    step.Step,
    executor=Executor,
    inputs={
        "examples": standard_artifacts.Examples,
        "queries": standard_artifacts.Examples,
        "anomalies": standard_artifacts.ExampleAnomalies,
        "transform_graph": standard_artifacts.TransformGraph,
        "encoder": standard_artifacts.Model,
    },
    outputs={"records": standard_artifacts.Examples},
):
    """Builds lists of a query's documents, cut into windows by the graph that the export uses."""
