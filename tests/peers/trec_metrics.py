"""Prints trec_eval's metrics by query. Judgments and a run come as JSON."""

import json
import sys

import pytrec_eval

qrels, run = map(json.loads, sys.argv[1:])
measures = {"map", "map_cut", "recip_rank", "ndcg", "ndcg_cut", "P", "recall"}
print(json.dumps(pytrec_eval.RelevanceEvaluator(qrels, measures).evaluate(run)))
