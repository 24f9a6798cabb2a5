"""The ExampleGen component of the search tasks. Its examples are queries."""

from tfx import types
from tfx.types import standard_artifacts

from components.base import step
from components.base.jobs import Reports
from components.data.example_gen import component, rejections
from components.data.example_gen.review import review_splits
from components.search.joins import Join, Tally
from components.search.stores import Corpus
from components.search.synthetic import write_queries
from schemas.artifacts.manifests import CorpusManifest, ExamplesManifest
from schemas.errors import counted
from schemas.steps.data import ExampleGenConfig
from trainer.io import storage

SPAN_ROWS = 10_000
SPAN_SIZE = 2 << 20


class Executor(component.Executor):
    def run(self, config: ExampleGenConfig, examples: types.Artifact) -> None:
        data, folder = config.data, examples.uri
        pieces = self.pieces(config, folder, SPAN_ROWS, SPAN_SIZE)

        def shards(role: str) -> int:
            """Returns the number of spans that have the role, so a shard is about a span's size."""
            holding = [piece for piece in pieces if role in piece.table.role_names]
            return max(len(holding), 1)

        corpus_shards = shards("document")
        query_shards = max(shards("query"), shards("query_id"))
        join = Join(folder, corpus_shards, query_shards, data.shares, Reports(folder))
        tally = join.run(self.jobs.pipeline(), pieces) if pieces else Tally()

        for table in data.tables:
            if table in tally.rejected:
                tally.rejected[table].refuse_over(data.max_rejected, tally.read[table])
        rejected = sum(item.count for item in tally.rejected.values())
        sizes = [tally.documents[shard] for shard in range(corpus_shards)]
        if data.synthetic:
            tally.queries += write_queries(Corpus(folder, sizes), config, self.jobs)
        warnings = review_splits(tally.queries, data, "judged queries")
        warnings += tally.survey.warnings + component.passed_over(pieces)
        if tally.unjudged:
            unjudged = counted(tally.unjudged, "query")
            warnings.append(f"{unjudged} in data.candidates without a judgment, and so of no use.")
        splits = [piece for piece in pieces if piece.split not in data.collection]
        if any("label" not in piece.table.role_names for piece in splits):
            warnings.append("The data have no label column, so every row counts as relevant.")
        if any(path.endswith(("qrels/test.tsv", "qrels/test.tsv.gz")) for path in data.train):
            warnings.append(
                "Training uses test judgments, so no figure compares with published ones."
            )
        manifest = ExamplesManifest(
            read=tally.read.total(),
            rejected=rejected,
            rows=component.in_order(tally.queries),
            unit="queries",
            synthetic=data.synthetic,
            files=self.digests(pieces, folder),
            warnings=warnings + rejections.left_out(rejected, folder),
        )
        corpus = CorpusManifest(
            documents=sizes,
            synthetic=data.synthetic,
            has_own_lists=not data.corpus and tally.zero_labels > 0,
        )
        storage.write_manifest(folder, manifest)
        storage.write_manifest(folder, corpus)
        component.describe(examples, list(manifest.rows))


class ExampleGen(
    step.Step,
    executor=Executor,
    driver=component.Driver,
    inputs={},
    outputs={"examples": standard_artifacts.Examples},
):
    """Joins the corpus, queries, judgments and candidates, or extracts them from flat rows."""
