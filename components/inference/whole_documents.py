"""Embeds documents of any length with an encoder's weights, for which it needs no export."""

import collections
from dataclasses import replace

import pyarrow as pa

from components.inference import embedding
from components.inference.bulk import Part
from components.readers.values import document_text
from components.search.index import passages
from components.search.index.source import RetrieverSource
from components.search.index.vectors import embed_passages
from schemas.errors import InputError
from schemas.sections.model import DEFAULT_ENCODER, Model
from schemas.tasks import RetrieveOptions
from trainer.encoders import pretrained
from trainer.encoders.suggestions import expected_prefixes
from trainer.io.row_batches import batches

_USUAL_LENGTH, _LONGEST = 256, 512


def published(model: str, role: str, prefix: str | None) -> tuple[RetrieverSource, list[str]]:
    """Returns a hub model or a model's folder as it was saved, and warnings about its use.

    Args:
        model: A hub name or a folder.
        role: `query` or `document`.
        prefix: The text to put before each one, in place of the model's saved prompt.

    Raises:
        InputError: If the model cannot be read, or makes its vectors in a way that Weft lacks.
    """
    try:
        encoder = pretrained.find(model)
        usage = encoder.usage
        length = min(usage.max_length or _USUAL_LENGTH, _LONGEST, encoder.config.most_tokens)
        options = RetrieveOptions.model_validate({f"{role}_prefix": prefix})
        source = RetrieverSource.of(options, Model(max_length=length), model)
        _ = source.load().network
    except InputError as error:
        # There is no spec whose keys a problem could name.
        problems = (replace(own, key=(), file=own.file or "MODEL") for own in error.problems)
        raise InputError(*problems) from None
    warnings = []
    if not usage.similarity:
        warnings.append(f"{model} is no embedding model, and ranks badly. Try {DEFAULT_ENCODER}.")
    if (expected := expected_prefixes(model)) and prefix is None and not usage.query_prefix:
        wanted = expected[role == "document"]
        warnings.append(f'{model} was trained with a prefix. Give --prefix "{wanted}".')
    return source, warnings


def write_vectors(part: Part, source: RetrieverSource, role: str) -> collections.Counter[str]:
    """Writes one part's vectors. Returns the numbers of `texts` and `vectors`."""
    retriever, tables, texts = source.load(), [], 0
    for batch in batches(part.rows()):
        texts += len(batch)
        if role == "query":
            vectors = retriever.queries([row["query"] for _, row in batch])
            tables.append(embedding.vector_table(batch, {"vector": vectors}, role))
            continue
        documents = zip(
            embedding.ids(batch, role), (document_text(r) for _, r in batch), strict=True
        )
        cut = passages.cut(documents, retriever)
        columns = (cut[name].to_numpy() for name in ("id", "window", "start", "end", "passage"))
        tables.append(embedding.window_table(*columns, vectors=embed_passages(cut, retriever)))
    passages.write(table := pa.concat_tables(tables), part.path)
    return collections.Counter(texts=texts, vectors=len(table))
