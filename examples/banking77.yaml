# 77 intents of online-banking questions. docs/start/examples.md says where to get the data.
name: banking77
task: classify
data:
  train: ${WEFT_DATA}/banking77/train.csv
  eval: ${WEFT_DATA}/banking77/test.csv
  validation: 0  # train on every row
  columns: {text: text, label: category}
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
  max_length: 128
  pooling: mean  # as this encoder was trained
train: {epochs: 5, batch_size: 32, learning_rate: 2e-4, fit_head: true, seed: 0}
evaluate:
  slices: [category]
gate:
  - {metric: accuracy, at_least: 0.928}
push: {to: serving/banking77}
