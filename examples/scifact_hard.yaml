# scifact_retrieve.yaml with hard negatives, and with a second window for the longer abstracts.
name: scifact_hard
task:
  type: retrieve
  max_windows: 2
  negatives: {source: bm25, count: 1, ranks: [1, 20]}
data:
  train: ${WEFT_DATA}/scifact
  validation: 0
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  max_length: 256
train: {epochs: 3, batch_size: 16, learning_rate: 5e-5}
gate:
  - {metric: ndcg@10, at_least: 0.71}
