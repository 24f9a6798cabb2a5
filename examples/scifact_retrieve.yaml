# Finds the abstracts that bear on a scientific claim. docs/start/examples.md says where to get the data.
name: scifact_retrieve
task: {type: retrieve, max_windows: 1}
data:
  train: ${WEFT_DATA}/scifact  # a BEIR folder: corpus, queries, and qrels for train and test
  validation: 0  # train on every query
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  max_length: 256
train: {epochs: 3, batch_size: 32, learning_rate: 5e-5}
gate:
  - {metric: ndcg@10, at_least: 0.71}
