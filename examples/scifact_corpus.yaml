# Search over SciFact's abstracts, made from the abstracts alone. Judgments only measure the result.
name: scifact_corpus
task: retrieve
data:
  corpus: ${WEFT_DATA}/scifact/corpus.jsonl.gz
  queries: ${WEFT_DATA}/scifact/queries.jsonl
  eval: ${WEFT_DATA}/scifact/qrels/test.tsv
model: {explain: false}
gate:
  - {metric: ndcg@10, at_least: 0.70}
