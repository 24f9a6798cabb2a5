"""Makes queries from the documents themselves: their titles, headings and sentences.

A query's positive is the text around it without the query, as in the inverse cloze task (Lee et
al., 2019). Queries are chosen and split by a hash of their text, so an edit moves no other one.
"""

import collections
import functools
import hashlib
import heapq
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from components.base.jobs import Jobs
from components.data.example_gen.splits import choose_split
from components.search import stores
from components.search.entries import trec_id
from components.search.stores import Corpus, Judgment, Query, Stored
from schemas.artifacts.index import ORIGIN
from schemas.errors import InputError, Problem
from schemas.steps.data import ExampleGenConfig
from schemas.writing_systems import UNSPACED

_PREFERENCE = {"title": 4, "heading": 4, "sentence": 1}
"""Titles and headings are the likelier to be chosen, because they are more like real queries."""
_CONTEXT_WORDS, _LEAST_CONTEXT_WORDS = 150, 5
_QUERIES_WITHOUT_TRAINING = 10
"""The steps up to the Trainer need a training split, even if no step is taken."""
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\W\d_]+")
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s+[^\sa-z]|\s*$)|[。！？।؟]|$)", re.MULTILINE)
_OPENING = re.compile(r"[^\W_]\S{0,30}(?:[ ]\S{1,30}){0,11}")
_ENDS = tuple(".!?。！？।؟")
_HEADING = re.compile(r"^[ #]*([^\W\d_].{2,120}?)[ ]*\n[\s=~*^-]*(?=\S.{59})", re.MULTILINE)


class Proposal(NamedTuple):
    """A possible query. The lowest in order are chosen."""

    is_doubtful: bool
    """Whether several documents have the text, or it is only the start of a document."""
    rank: float
    text: str
    origin: str
    document: str
    span: tuple[int, int] | None
    """The part of the document that `context` is without."""
    context: str


def write_queries(corpus: Corpus, config: ExampleGenConfig, jobs: Jobs) -> collections.Counter[str]:
    """Writes the queries of the synthetic splits, and returns the size of each."""
    data, most = config.data, config.synthetic_queries
    work = functools.partial(_propose, corpus=corpus, most=most)
    found = _best(
        (own for part in jobs.map(work, corpus.shards, corpus.artefact) for own in part), most
    )
    if not found:
        message = "has no words to search for. Check the files, or the text column."
        raise InputError(Problem(message, key=("data", "corpus")))
    clear = [own for own in found if not own.is_doubtful]
    splits: dict[str, list[Proposal]] = {name: [] for name in data.synthetic}
    for own in clear if len(clear) >= len(found) / 10 else found:
        splits[choose_split([own.text], data.shares)].append(own)
    for chosen in splits.values():
        if not chosen:  # A tiny corpus still needs a query in each split.
            largest = max(splits.values(), key=len)
            chosen.append(largest.pop() if len(largest) > 1 else largest[0])
    if not config.adapts:
        del splits["train"][_QUERIES_WITHOUT_TRAINING:]
    for name, chosen in splits.items():
        stores.write_queries(corpus.artefact, name, stores.shard_name(0), map(_query, chosen))
    return collections.Counter({name: len(chosen) for name, chosen in splits.items()})


def proposals(document: Stored) -> Iterator[tuple[str, int, int]]:
    """Yields the origin and the span of each part of a document that could be a query."""
    text, title = document.text, document.title_length
    # Hard-wrapped lines are joined. No offset changes.
    joined = re.sub(r"(?<=[^\n.!?])\n(?=[a-z(])", " ", text)
    if title and _word_count(text[:title]) >= 2:
        yield "title", 0, title
    for found in _HEADING.finditer(joined, title):
        line = found[1]
        if 2 <= _word_count(line) <= 15 and _is_prose(line) and not line.endswith((*".:;,。",)):
            yield "heading" if found.start() else "title", *found.span(1)
    for found in _SENTENCE.finditer(joined, title):
        line = found[0]
        if line.endswith(_ENDS) and 6 <= _word_count(line) <= 40 and _is_prose(line):
            yield "sentence", *found.span()


def _propose(shard: int, corpus: Corpus, most: int) -> list[Proposal]:
    documents, found = {own.id: own.text for own in corpus.documents(shard)}, []
    for document in corpus.documents(shard):
        spans = list(proposals(document))
        opening = [("sentence", *own.span())] if (own := _OPENING.search(document.text)) else []
        for origin, start, end in spans or opening:
            text = " ".join(document.text[start:end].split())
            rank = int(_digest(text), 16) / _PREFERENCE[origin]
            found.append(Proposal(not spans, rank, text, origin, document.id, (start, end), ""))
    return [_with_context(own, documents[own.document]) for own in _best(found, most)]


def _best(found: Iterable[Proposal], most: int) -> list[Proposal]:
    by_text: dict[str, Proposal] = {}
    for own in found:
        first = by_text.setdefault(key := own.text.casefold(), own)
        if first.document != own.document or own.is_doubtful:
            by_text[key] = first._replace(is_doubtful=True)
    return heapq.nsmallest(most, by_text.values(), key=lambda own: own[:3])


def _with_context(proposal: Proposal, text: str) -> Proposal:
    assert proposal.span
    start, end = proposal.span
    reach = 20 * _CONTEXT_WORDS
    before = [own.start() for own in _WORD.finditer(text, max(start - reach, 0), start)]
    after = [own.end() for own in _WORD.finditer(text, end, end + reach)]
    # A title or a heading describes what follows it.
    wanted = max(_CONTEXT_WORDS // 2, _CONTEXT_WORDS - len(after))
    before = before[-wanted:] if proposal.origin == "sentence" else []
    after = after[: _CONTEXT_WORDS - len(before)]
    low, high = min([start, *before]), max([end, *after])
    if len(before) + len(after) < _LEAST_CONTEXT_WORDS:
        return proposal._replace(span=None, context=text[low:high])
    return proposal._replace(context=f"{text[low:start].strip()} {text[end:high].strip()}".strip())


def _query(own: Proposal) -> Query:
    judgments = {trec_id(own.document): Judgment(1, 1, own.document, 0)}
    asked = f"synthetic-{_digest(own.text)}", own.text, own.document, 0, {ORIGIN: own.origin}
    return Query(*asked, judgments, context=own.context, span=own.span)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.casefold().encode(), digest_size=6, person=b"synthetic").hexdigest()


def _word_count(text: str) -> int:
    return len(_WORD.findall(text))


def _is_prose(text: str) -> bool:
    """Returns whether a text is mostly words, and not code or a row of numbers."""
    return 10 * len(re.findall(r"[\d!-&(-+/<-@\[-`{-~]", text)) <= len(text)
