# Which of two generated, nested expressions has the higher value. Run expressions.py first.
name: expressions
task: spinn
data:
  train: data/expressions_train.jsonl
  eval: data/expressions_test.jsonl
