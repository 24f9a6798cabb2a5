# How alike two sentences are, from 0 to 5.
name: stsb
task: regress
data:
  train: ${WEFT_DATA}/stsb/stsb-en-train.csv
  validation: ${WEFT_DATA}/stsb/stsb-en-dev.csv
  eval: ${WEFT_DATA}/stsb/stsb-en-test.csv
  header: [text, text_pair, label]
model: {encoder: sentence-transformers/all-MiniLM-L6-v2, pooling: mean}
train: {epochs: 3, learning_rate: 1e-4, monitor: spearman}
gate:
  - {metric: spearman, at_least: 0.81}
