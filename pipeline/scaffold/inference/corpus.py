"""Infers the spec that searches a folder or a table of documents, without any queries."""

import os

from components.readers import files
from pipeline.scaffold.inference.result import InferredSpec, Seen
from pipeline.scaffold.samples import by_usual_names, id_column, is_text, longest_columns, spellings
from schemas import roles
from schemas.sections import beir

_PAGES = (*files.MARKDOWN, *files.HTML, ".rst")
_LEAST_TO_BEAT_CHANCE = 30
_NAMES = [role.name for role in roles.CORPUS]


def is_corpus_folder(path: str, task: str | None) -> bool:
    """Returns whether a folder is to be searched, so its subfolders are no labels and no splits."""
    if task not in (None, "retrieve") or not os.path.isdir(path) or beir.is_beir(path):
        return False
    names = files.list_folder(path)
    documents = [name for name in names if files.is_document(name)]
    if len(documents) <= 2 + sum(files.suffix(name) in files.COLUMNAR for name in names):
        return False
    return bool(task) or 2 * sum(files.suffix(own) in _PAGES for own in documents) > len(documents)


def is_corpus_table(seen: Seen) -> bool:
    """Returns whether a table has one text besides a title. Two could be a query and a document."""
    named = seen.named(by_usual_names(seen.sample, spellings(roles.CORPUS)), _NAMES)
    texts = {name for name, values in seen.sample.items() if is_text(values)} - {named.get("title")}
    return len(texts) == 1 or "document" in seen.known or (not texts and "document" in named)


def infer_corpus(seen: Seen) -> InferredSpec:
    sample, is_folder = seen.sample, files.is_folder(seen.path)
    if is_folder and "text" not in sample:
        raise seen.refusal("documents with some text")
    columns = seen.named(by_usual_names(sample, spellings(roles.CORPUS)), _NAMES)
    others = [name for name in sample if name not in columns.values()]
    if "document" not in columns:
        columns["document"] = longest_columns(sample, others)[0]
    if "document_id" not in columns and (key := id_column(sample, others, seen.is_bare)):
        columns["document_id"] = key
    notes = ["There are no queries, so the documents are indexed with the encoder as it is."]
    if is_folder:
        notes = [f"{notes[0]} To learn from them instead, give --task pretrain or --task classify."]
    elif "document_id" not in columns:
        notes += ["Unsure: no column is an id, so a document is known by a hash of its text."]
    is_few = len(next(iter(sample.values()))) < _LEAST_TO_BEAT_CHANCE
    values = {"example": min(sample.get(str(columns.get("document_id")), ["ID"]))}
    gate = "corpus_examples" if is_few else "corpus_rules"
    return InferredSpec(
        "retrieve", {} if is_folder else columns, values, gate, "corpus", notes=notes
    )
