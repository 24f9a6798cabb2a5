"""`weft search`, which asks the index of a version."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, TextIO

import typer
from rich.text import Text

from pipeline.cli.arguments import Encoding, FileSettings, ModelPath
from pipeline.cli.models import find_model
from pipeline.cli.output import absolute, check_paths, with_progress
from pipeline.local import logs
from pipeline.local.terminal import Paths, console
from pipeline.scaffold.file_options import advising_options, file_settings
from schemas.artifacts.index import Stemming
from schemas.errors import InputError, Problem, counted, printable
from trainer.io import storage

_TREC_SUFFIXES = (".trec", ".run", ".txt", "")
_EXCERPT_LENGTH = 260

Hits = list[dict[str, Any]]
Found = Iterable[tuple[str, str, Hits]]
"""Each query's id, text and hits."""


def search(
    model: ModelPath,
    query: Annotated[str | None, typer.Argument(metavar="[QUERY]", help="In quotes.")] = None,
    queries: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of queries, or one on each line.")
    ] = None,
    output: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A TREC run (.trec), or .csv, .xlsx, .parquet, .jsonl."),
    ] = None,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="Hits a query. By default task.top_k.")
    ] = None,
    ranking: Annotated[
        str, typer.Option(metavar="NAME", help="served, or a stage of it: bm25, dense or hybrid.")
    ] = "served",
    full: Annotated[bool, typer.Option("--full", help="Print whole passages.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    encoding: Encoding = None,
    overrides: FileSettings = None,
) -> None:
    """Find the best documents for a query, or for each query in a file."""
    paths, is_file = Paths(), bool(query) and os.path.isfile(str(query))
    if is_file and output and not queries:
        query, queries = None, query
    if bool(queries) == bool(query and query.strip()):
        raise InputError(Problem("give either a query in quotes, or --queries FILE."))
    check_paths(queries or "", output, [])
    model, given, target = absolute(model), file_settings(overrides), output and absolute(output)
    with advising_options(), logs.redirected(os.devnull) as (stdout, stderr):
        from components.base.exports import load_export
        from components.inference import bulk, embedding, searching

        folder, manifest = find_model(model, stderr)
        index = searching.index_of(folder, manifest)
        chosen, asked = searching.settings(index, top, ranking.lower()), [("1", query or "")]
        warnings = ["The query is a file's name. For its rows, give --queries."] * is_file
        if queries:
            layout = manifest.layout.in_encoding(encoding)
            tables = embedding.open_corpus(
                absolute(queries), folder, manifest, layout, "query", given
            )
            warnings, rows = (
                bulk.overview(tables).warnings,
                bulk.numbered_rows(tables, None, "query_id"),
            )
            asked = [(str(row.get("query_id") or number), row["query"]) for number, row in rows]
            if not asked:
                raise InputError(Problem("has no rows. Add some.", queries))
            searching.check_distinct([name for name, _ in asked], queries)
        for warning in warnings:
            print(f"Warning: {paths.short(warning)}", file=stderr, flush=True)

        answers = searching.search(load_export(folder), (text for _, text in asked), chosen)
        if not (queries or target or as_json):
            _show(asked[0][1], next(answers), index.stemming, full, stdout)
            return
        answers = with_progress(answers, len(asked), stderr) if target else answers
        found = ((*own, hits) for own, hits in zip(asked, answers, strict=True))
        if not target:
            stdout.writelines(_json_lines(found) if as_json else _trec_lines(found))
            return
        count = _write(found, target)
    written = f"{counted(count, 'hit')} of {counted(len(asked), 'query')}"
    print(f"Wrote {written} to {output}.", file=sys.stderr)


def _rows(found: Found) -> Iterator[dict[str, Any]]:
    return ({"query_id": name, "query": text, **hit} for name, text, hits in found for hit in hits)


def _json_lines(found: Found) -> Iterator[str]:
    from components.writers.base import as_json

    return (f"{as_json(row)}\n" for row in _rows(found))


def _trec_lines(found: Found) -> Iterator[str]:
    from components.inference.searching import trec_lines

    return (line for name, _, hits in found for line in trec_lines(name, hits))


def _write(found: Found, path: str) -> int:
    """Writes the hits in the format that the file's suffix names, and returns their number."""
    from components.inference.searching import COLUMNS
    from components.writers import table
    from components.writers.staging import staged

    if table.suffix(path) not in _TREC_SUFFIXES:
        return table.write_rows(path, _rows(found), ["query_id", "query", *COLUMNS])
    if path.lower().endswith(".gz"):
        raise InputError(Problem("trec_eval reads no compressed run. Leave out .gz.", path))
    with staged(path) as (_, whole), storage.create_file(whole) as file:
        return sum(bool(file.write(line.encode())) for line in _trec_lines(found))


def _show(query: str, hits: Hits, stemming: Stemming, is_full: bool, stream: TextIO) -> None:
    from components.inference import highlights

    out, passages = console(stream), [hit["passage"] for hit in hits]
    if not hits:
        out.print("No document has any of these words.")
    for hit, found in zip(hits, highlights.matches(query, passages, stemming), strict=True):
        passage, place = hit["passage"], f"characters {hit['start']:,} to {hit['end']:,}"
        shown = highlights.excerpt(passage, found, len(passage) if is_full else _EXCERPT_LENGTH)
        name = (printable(hit["id"]), "bold cyan")
        out.print(
            Text.assemble(f"{hit['rank']:>2}. ", name, (f"  {hit['score']:.3f}  {place}", "dim"))
        )
        body = _highlighted(passage, shown, [own[:2] for own in found], out.is_terminal)
        for line in body.wrap(out, min(out.width, 110) - 4):
            line.rstrip()
            out.print(Text("    ") + line)
        out.print()


def _highlighted(
    passage: str, shown: tuple[int, int], marked: Sequence[tuple[int, int]], has_colour: bool
) -> Text:
    """Returns a part of the passage on one line. Without colours, asterisks mark the matches."""

    def plain(low: int, high: int) -> str:
        return printable(re.sub(r"\s+", " ", passage[low:high]))

    (done, end), spans = shown, list[tuple[int, int]]()
    for low, high in (own for own in marked if done <= own[0] and own[1] <= end):
        spans.append((spans.pop()[0] if spans and spans[-1][1] == low else low, high))
    text = Text("… " * (done > 0))
    for low, high in spans:
        text.append(plain(done, low))
        text.append(plain(low, high) if has_colour else f"*{plain(low, high)}*", "bold yellow")
        done = high
    return text.append(plain(done, end) + " …" * (end < len(passage)))
