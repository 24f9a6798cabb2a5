"""The queries that are made from a corpus without judgments."""

import pytest

from components.base.jobs import Jobs
from components.base.runners import beam_options
from components.search import stores, synthetic
from schemas.errors import InputError
from schemas.sections.data import Data
from schemas.steps.data import ExampleGenConfig

PAGE = """Managing access keys
Every service has a key that proves who it is to the others. Dr. Ada wrote this
long sentence over two lines.
Rotating a key
Make a new key first, and remove the old one when no client uses it any more.
Flag
keys rotate --service=api --grace=3600 --notify=ops@example --dry-run=false.
"""


def made(folder, texts, most=2000):
    stores.write_documents(str(folder), 0, texts)
    config = ExampleGenConfig(roles=[], data=Data(corpus=["-"]), synthetic_queries=most)
    corpus = stores.Corpus(str(folder), [len(texts)])
    counts = synthetic.write_queries(corpus, config, Jobs(beam_options([])))
    return {split: list(stores.split_queries(str(folder), split)) for split in counts}


def spelled(number):
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def pages(numbers):
    line = "The page {0} has a sentence about {1} in it. "
    footer = "All of these pages end with the same footer."
    return {
        f"d{n}": "".join(line.format(spelled(n), word) for word in ("cats", "dogs")) + footer
        for n in numbers
    }


def test_titles_headings_and_sentences_are_found_and_code_is_not():
    found = synthetic.proposals(stores.Stored("a", PAGE, 0))
    assert [(origin, PAGE[start:end]) for origin, start, end in found] == [
        ("title", "Managing access keys"),
        ("heading", "Rotating a key"),
        ("sentence", "Every service has a key that proves who it is to the others."),
        ("sentence", "Ada wrote this\nlong sentence over two lines."),
        ("sentence", PAGE.splitlines()[4]),
    ]


def test_a_title_column_and_a_language_without_spaces():
    text = "更换密钥 每个服务都有一个用来证明身份的密钥。短句。"
    found = synthetic.proposals(stores.Stored("a", text, 4))
    assert [text[start:end] for _, start, end in found] == ["更换密钥", text[5:-3]]


def test_a_query_is_left_out_of_its_own_context_and_belongs_to_one_document(tmp_path):
    texts = pages(range(50))
    queries = [query for split in made(tmp_path, texts).values() for query in split]
    assert len({query.text for query in queries}) == len(queries) == 100
    for query in queries:
        [text] = (texts[name] for name in query.judgments)
        assert text[slice(*query.span)] == query.text
        assert query.text not in query.context
        assert "footer" in query.context


def test_no_query_changes_its_split_when_the_corpus_grows(tmp_path):
    before, after = (made(tmp_path / str(n), pages(range(n)), 120) for n in (100, 130))
    assert sum(map(len, after.values())) == 120
    trained, judged = ({q.text for q in side} for side in (before["train"], after["eval"]))
    assert not trained & judged
    assert judged & {query.text for query in before["eval"]}


@pytest.mark.parametrize("texts", [{"a": "red shoes"}, {"a": "same", "b": "same"}, {"a": "4711"}])
def test_the_smallest_corpus_has_a_query_in_each_split(tmp_path, texts):
    assert list(map(len, made(tmp_path, texts).values())) == [1, 1, 1]


def test_a_corpus_without_words_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"data\.corpus: has no words"):
        made(tmp_path, {"a": " ", "b": "?!"})
