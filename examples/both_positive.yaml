# The label is 1 if a phone review and a restaurant review are both positive. Run prepare.py first.
name: both_positive
task: two_factor
data:
  train: data/both_train.csv
  eval: data/both_test.csv
  validation: 0  # its sentences would be those of the training pairs
  columns: {text: phone, text2: restaurant}
model: {pooling: mean}
train: {epochs: 2, learning_rate: 1e-4}
