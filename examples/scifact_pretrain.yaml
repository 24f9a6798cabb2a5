# Adapts a tiny BERT to scientific abstracts. docs/start/examples.md says where to get the data.
name: scifact_pretrain
task: pretrain
data:
  train: ${WEFT_DATA}/scifact/corpus.jsonl.gz  # a tenth of the abstracts is held out for the gate
  validation: 0
model:
  encoder: google/bert_uncased_L-2_H-128_A-2
  max_length: 128
train: {epochs: 3, batch_size: 32, learning_rate: 5e-4}
gate:
  - {metric: masked_lm_loss, min_gain: 0, confidence: 0.95}  # against the version in service
