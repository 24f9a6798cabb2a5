import collections
import json
import random

import numpy as np
import pytest

from components.readers.tables import open_data
from schemas.sections.data import Data
from tests import toy
from trainer.io.batches import Items
from trainer.metrics.ranking import RankingMetrics

NAMES = {
    "map": "map",
    "map@10": "map_cut_10",
    "mrr": "recip_rank",
    "ndcg": "ndcg",
    "ndcg@10": "ndcg_cut_10",
    "precision@10": "P_10",
    "recall@100": "recall_100",
}


def measured(qrels, run, relevant_from=1):
    metrics = RankingMetrics(list(NAMES), relevant_from)
    return {
        (name, query): value
        for query, scores in run.items()
        for name, value in zip(
            NAMES.values(),
            metrics.of_query([(score, name) for name, score in scores.items()], qrels[query]),
            strict=True,
        )
    }


@pytest.mark.parametrize(
    ("qrels", "official", "level"),
    [("qrels.test", "out.test.aq", 1), ("qrels.rel_level", "out.test.aql", 2)],
)
def test_nists_sample_gives_its_official_scores(qrels, official, level):
    folder = toy.shared("trec_eval_sample")
    files = {"train": str(folder / qrels), "candidates": str(folder / "results.test")}
    data, read = Data(corpus="-", queries="-", **files), []
    for name, value in (("train", "label"), ("candidates", "score")):
        read.append(collections.defaultdict(dict))
        for row in open_data(data, name, ())[0].rows():
            read[-1][row.values["query_id"]][row.values["document_id"]] = row.values[value]
    lines = [line.split() for line in (folder / official).read_text().splitlines()]
    expected = {(n, q): float(v) for n, q, v, *_ in lines if n in NAMES.values() and q != "all"}
    assert measured(*read, level) == pytest.approx(expected, abs=5e-5)


def test_ties_fall_as_in_trec_eval():
    draw, names = random.Random(0), [f"d{number}" for number in range(40)]
    qrels, run = (
        {str(q): {name: draw.randrange(3) for name in draw.sample(names, size)} for q in range(30)}
        for size in (8, 25)
    )
    theirs = toy.peer("trec_metrics.py", json.dumps(qrels), json.dumps(run))
    expected = {(name, query): theirs[query][name] for query in run for name in NAMES.values()}
    assert measured(qrels, run) == pytest.approx(expected)


def test_filler_does_not_outrank_negative_scores():
    rows = np.array([0, 0, -1])
    targets = {"label": Items([1, 0, 0], rows), "document_key": Items([1, 2, 0], rows)}
    observed = RankingMetrics(["mrr", "ndcg@10"]).observe(targets, {"score": [-2.0, -5.0, 0.0]})
    assert observed.tolist() == [[1, 1]]
