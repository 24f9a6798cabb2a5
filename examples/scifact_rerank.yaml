# A pretrained cross-encoder reorders an embedding model's top 20, reading each abstract in windows.
name: scifact_rerank
task:
  type: rerank
  combine: max  # `first` reads only the first window
  max_windows: 16
  first_stage: encoder
  miner: sentence-transformers/all-MiniLM-L6-v2
data:
  train: ${WEFT_DATA}/scifact
  validation: 0
model:
  encoder: cross-encoder/ms-marco-MiniLM-L6-v2
  max_length: 128
train: {epochs: 0}  # as it was published; 1 fine-tunes it on the training queries' candidates
evaluate: {depth: 20}
