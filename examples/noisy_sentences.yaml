# Three in ten of these sentences are random words. Run prepare.py first.
name: noisy_sentences
task: confidence
data:
  train: data/noisy_train.csv
  eval: data/noisy_test.csv
  columns: {text2: text}  # both encoders read the same text here
model: {pooling: mean}
train: {learning_rate: 1e-4}
evaluate: {slices: [is_noise]}
