# Run banking77.yaml first. Its model is pruned, and then teaches what is left of it.
name: banking77_student
task: classify
data:
  train: ${WEFT_DATA}/banking77/train.csv
  eval: ${WEFT_DATA}/banking77/test.csv
  validation: 0
  columns: {text: text, label: category}
model:
  encoder: ./serving/banking77/1  # a version, since the folder will hold the student too
  layers: 3  # of 6
  pooling: mean
train: {teacher: serving/banking77/1, epochs: 5, batch_size: 32, learning_rate: 2e-4}
gate:
  - {metric: accuracy, max_drop: 0.01}  # against the teacher, which is in service
push: {to: serving/banking77}
