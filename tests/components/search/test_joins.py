"""From a search task's files to queries with judgments and candidates."""

import math

import pytest
from tfx.types import standard_artifacts

from components.search import candidate_gen, example_gen, stores
from schemas.errors import InputError
from schemas.sections.data import Data
from schemas.steps.data import CandidateGenConfig, ExampleGenConfig
from schemas.tasks import RetrieveOptions
from tests import toy

CONTEXT = example_gen.Executor.Context(
    beam_pipeline_args=["--runner=FnApiRunner", "--sdk_container_image=unused"]
)
FILES = {
    "corpus.jsonl": '{"_id": "007", "title": "Cats", "text": "a red cat"}\n'
    '{"_id": "7", "title": "", "text": "my dog"}\n{"_id": "x y", "text": "old red fox is here"}\n',
    "queries.tsv": "q1\tred cat\nq2\tdog\n",
    "train.qrels": "q1 0 007 2\nq1 0 7 0\n",
    "test.tsv": "query-id\tcorpus-id\tscore\nq2\t7\t1\n",
    "first.run": "q2 Q0 007 1 0.5 mine\nq2 Q0 7 2 1.5 mine\n",
}


def artefact(folder):
    made = standard_artifacts.Examples()
    made.uri = str(folder)
    return made


def generate(folder, **data):
    examples = artefact(folder / "examples")
    config = ExampleGenConfig(roles=RetrieveOptions.roles, data=Data(validation=0, **data))
    example_gen.Executor(CONTEXT).run(config, examples)
    return examples


def collection(folder, **changed):
    for name, content in (FILES | changed).items():
        (folder / name).write_text(content)
    keys = ("corpus", "queries", "train", "eval", "candidates")
    return generate(folder, **{k: str(folder / name) for k, name in zip(keys, FILES, strict=True)})


def queries(examples, split):
    shards = stores.query_shards(examples.uri, split)
    return [query for shard in shards for query in stores.read_queries(shard)]


@pytest.mark.parametrize("span_rows", [1, 100])
def test_tables_of_several_forms_are_joined_and_ranked_by_bm25(tmp_path, monkeypatch, span_rows):
    monkeypatch.setattr(example_gen, "SPAN_ROWS", span_rows)
    examples = collection(tmp_path)
    corpus = stores.Corpus.of(examples.uri)
    texts = {name: text for shard in corpus.shards for name, text in corpus.read(shard).items()}
    assert texts == {"007": "Cats a red cat", "7": "my dog", "x%20y": "old red fox is here"}

    ranked = artefact(tmp_path / "ranked")
    config = CandidateGenConfig(rankers={"train": "bm25", "eval": "file"}, depth=10)
    candidate_gen.Executor(CONTEXT).run(config, examples, artefact(tmp_path), ranked)
    [train], [held_out] = queries(ranked, "train"), queries(ranked, "eval")
    assert (train.text, train.grades) == ("red cat", {"007": 2, "7": 0})
    assert held_out.candidates == [(1.5, "7"), (0.5, "007")]

    def weight(holding, length):
        return math.log(1 + (3.5 - holding) / (holding + 0.5)) / (1.3 + 0.9 * length / (11 / 3))

    expected = {"007": weight(2, 4) + weight(1, 4), "x%20y": weight(2, 5)}
    assert {name: score for score, name in train.candidates} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("train.qrels", "q1 0 8 1", 'train.qrels:3: names the document "8", which data.corpus'),
        ("test.tsv", "q9\t7\t1", 'test.tsv:3: names the query "q9", which data.queries'),
        ("train.qrels", "q1 0 7 1", "train.qrels:3: gives 1 to a pair that has 0 at train.qrels:2"),
        ("queries.tsv", "q1\tother", 'queries.tsv:3: the id "q1" already has another text'),
        ("first.run", "q2 Q0 9 3 0 mine", 'first.run:3: names the document "9"'),
    ],
)
def test_a_broken_reference_is_named_with_its_line(tmp_path, name, line, message):
    with pytest.raises(InputError, match=message):
        collection(tmp_path, **{name: FILES[name] + line})


def test_flat_rows_are_split_by_query(tmp_path):
    rows = list(toy.search_rows(60))
    examples = generate(tmp_path, train=str(toy.write_csv(tmp_path / "a.csv", rows)), eval=0.3)
    train, held_out = queries(examples, "train"), queries(examples, "eval")
    assert len(train) + len(held_out) == 60
    assert {query.text for query in train}.isdisjoint(query.text for query in held_out)
    judged = sum(len(query.judgments) for query in train + held_out)
    assert judged == len({(row["query_id"], row["document"]) for row in rows})


def test_candidates_whose_order_cannot_matter_stop_a_reranker(tmp_path):
    examples = collection(tmp_path, **{"first.run": "q1 Q0 7 1 0.5 mine\n"})
    config = CandidateGenConfig(rankers={"eval": "file"}, depth=10)
    with pytest.raises(InputError, match="every model would score the same"):
        candidate_gen.Executor(CONTEXT).run(config, examples, examples, artefact(tmp_path / "out"))


def test_one_stray_negative_does_not_make_lists_of_flat_rows(tmp_path):
    rows = [row for n, row in enumerate(toy.search_rows(60)) if row["label"] or n == 1]
    examples = generate(tmp_path, train=str(toy.write_csv(tmp_path / "a.csv", rows)), eval=0.3)
    config, ranked = (
        CandidateGenConfig(rankers={"eval": "auto"}, depth=10),
        artefact(tmp_path / "out"),
    )
    candidate_gen.Executor(CONTEXT).run(config, examples, examples, ranked)
    assert min(len(query.candidates) for query in queries(ranked, "eval")) > 1
