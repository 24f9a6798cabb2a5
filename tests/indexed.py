"""Builds a toy version with an index by calling the steps' executors, without a pipeline run."""

import json
import random
from pathlib import Path
from types import SimpleNamespace

import tensorflow as tf

from components.search import example_gen
from components.search.index import indexer, passage_gen
from components.search.index.exporting import with_index
from components.search.index.source import RetrieverSource
from pipeline.graph.trials import training_graph
from schemas.sections.data import FileLayout
from schemas.spec.file import SpecFile
from tests import toy
from trainer.export.trained import export_trained
from trainer.training import checkpoints

WORDS = [word for topic in toy.TOPICS.values() for word in topic]
DOCUMENTS = {
    f"{word}.md": f"# The {word} page\n\nMy old {word} is here, the {word} is a small red one.\n"
    for word in WORDS
}
# The one word that tells this document from the others lies far beyond `max_windows`.
DOCUMENTS["notes/long read.txt"] = "the old red , " * 60 + "zebras were galloping here"
DOCUMENTS |= {"東京.txt": "東京タワーは港区にある電波塔です。", "empty.txt": " \n"}


def write_folder(folder, documents=DOCUMENTS):
    for name, text in documents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def random_texts(count, seed=0):
    draw = random.Random(seed)
    words = [*WORDS, *toy.FILLER]
    return [" ".join(draw.choices(words, k=draw.randint(1, 40))) for _ in range(count)]


def write_spec(folder, encoder, **sections):
    spec = {
        "name": "docs",
        "task": "retrieve",
        "data": {"corpus": "docs"},
        "model": {"encoder": str(encoder), "max_length": 16, "explain": False},
        "train": {"epochs": 0},
    }
    (folder / "docs.yaml").write_text(json.dumps(spec | sections))
    return folder / "docs.yaml"


class Steps:
    """Runs the steps of a spec that make its index. `change` stands in for training."""

    def __init__(self, path, name, *overrides, change=None):
        self.spec, problems = SpecFile(str(path), overrides).validate()
        assert not problems, problems
        self.folder = Path(path).parent / name
        graph = training_graph(self.spec, str(Path(path).parent / "root"))
        self._configs = {node.id: node.exec_properties.get("config") for node in graph.nodes}
        self.encoder = SimpleNamespace(uri=self.spec.model.encoder)
        self.examples, self.passages, self.model_run, self.index = (
            SimpleNamespace(uri=str(self.folder / own), set_string_custom_property=lambda *_: None)
            for own in ("examples", "passages", "model_run", "index")
        )
        self._run("ExampleGen", example_gen, self.examples)
        self._run("PassageGen", passage_gen, self.examples, self.encoder, self.passages)
        self.source = RetrieverSource.of(self.spec.task, self.spec.model, self.encoder.uri)
        weights = {k: v.numpy() for k, v in self.source.load().network.named_variables().items()}
        _save(change(weights) if change else weights, self.model_run.uri)
        given = self.examples, self.passages, self.encoder, self.model_run, self.index
        self._run("Indexer", indexer, *given)

    def export(self, folder, reranker=None):
        parts = self.model_run.uri, self.passages.uri, self.index.uri, reranker
        task, weights = with_index(self.source.load().task, *parts)
        export_trained(task, weights, FileLayout(), str(folder), str(self.folder / "probes"))
        return str(folder)

    def _run(self, name, module, *artifacts):
        executor = module.Executor()
        config = module.step.parse_config(executor.run, {"config": self._configs[name]})
        Path(artifacts[-1].uri).mkdir(parents=True)
        executor.run(config, *artifacts)


def _save(weights, folder):
    prefix = checkpoints.best_checkpoint(folder)
    Path(prefix).parent.mkdir(parents=True)
    checkpoints.save(prefix, {name: tf.Variable(own) for name, own in weights.items()}, 0)
