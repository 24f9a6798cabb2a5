"""Prints trec_eval's nDCG@10 of a TREC run, given judgments in BEIR's form."""

import collections
import csv
import statistics
import sys

import pytrec_eval

qrels = collections.defaultdict(dict)
with open(sys.argv[1]) as judgments, open(sys.argv[2]) as run:
    for row in csv.DictReader(judgments, delimiter="\t"):
        qrels[row["query-id"]][row["corpus-id"]] = int(row["score"])
    results = pytrec_eval.RelevanceEvaluator(qrels, {"ndcg_cut.10"}).evaluate(
        pytrec_eval.parse_run(run)
    )
print(statistics.fmean(results[query]["ndcg_cut_10"] for query in qrels))
