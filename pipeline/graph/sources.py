"""The steps from files to records, which differ by the kind of data that a task reads."""

import abc
from typing import Any

from components.base.step import Step
from components.data import record_gen
from components.data.encoder_import import EncoderImport
from components.data.example_gen import component as example_gen
from components.search import candidate_gen
from components.search import example_gen as search_example_gen
from components.search import record_gen as search_record_gen
from schemas.spec.root import Spec
from schemas.steps.data import CandidateGenConfig, EncoderImportConfig
from schemas.tasks.search import SearchOptions

_LEAST_DEPTH = 100
"""CandidateGen ranks at least this many documents, so most changes of depth do not rerun it."""


class Source(abc.ABC):
    """The steps that read one kind of data."""

    example_gen: type[Step]
    record_gen: type[Step]
    is_seeded = False
    """Whether its records depend on `train.seed`."""

    def prepare(self, spec: Spec, examples: Any, encoder: Any) -> tuple[list[Step], dict[str, Any]]:
        """Returns any extra steps, and those of their outputs that later steps read."""
        return [], {}


class Rows(Source):
    example_gen = example_gen.ExampleGen
    record_gen = record_gen.RecordGen


class Documents(Rows):
    is_seeded = True


class Search(Source):
    example_gen = search_example_gen.ExampleGen
    record_gen = search_record_gen.RecordGen

    def prepare(self, spec: Spec, examples: Any, encoder: Any) -> tuple[list[Step], dict[str, Any]]:
        task, nodes = spec.task, []
        assert isinstance(task, SearchOptions)
        rankers = task.rankers(spec.data)
        if "encoder" in rankers.values() and task.mining_encoder(spec.model) != spec.model.encoder:
            config = EncoderImportConfig(encoder=task.mining_encoder(spec.model))
            nodes.append(EncoderImport(config).with_id("MinerImport"))
            encoder = nodes[0].outputs["encoder"]
        depths = [_LEAST_DEPTH, (task.negatives or task.default_negatives).ranks[1]]
        depths += [spec.evaluate.depth or task.depth] if "eval" in rankers else []
        search = CandidateGenConfig(rankers=rankers, depth=max(depths))
        if "encoder" in rankers.values() and not nodes:
            keys = {"query_prefix", "document_prefix"}
            search.prefixes = task.model_dump(include=keys, exclude_none=True)
        nodes.append(candidate_gen.CandidateGen(search, examples=examples, miner=encoder))
        return nodes, {"queries": nodes[-1].outputs["queries"]}


SOURCES: dict[str, Source] = {"rows": Rows(), "documents": Documents(), "search": Search()}
