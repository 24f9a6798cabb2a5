# Is a film critic's snippet fresh or rotten? `make demo` fetches the data and runs this.
name: reviews
task: classify
data:
  train: data/reviews.csv  # a tenth of it is held out for the gate
  validation: 0
model:
  encoder: sentence-transformers/all-MiniLM-L6-v2
train: {epochs: 1}
evaluate:
  slices: [label]
gate:
  - {metric: accuracy, at_least: 0.75}  # always answering "fresh" gives 0.58
