# scifact_retrieve.yaml with the corpus inside the version, ranked by BM25 and vectors together.
name: scifact_index
task: {type: retrieve, index: true, max_windows: 1}  # one window in training; the index has all
data:
  train: ${WEFT_DATA}/scifact  # a tenth of the training queries choose the vectors' weight
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  max_length: 256
  explain: false
train: {epochs: 3, batch_size: 32, learning_rate: 5e-5, validate_every: 1000}
gate:
  - {metric: ndcg@10, at_least: 0.72}
