# Answers from Wikipedia, or none. Each paragraph's questions stay in one split.
name: squad2
task: answer
data:
  train: ${WEFT_DATA}/squad2_dev_half/dev-v2.0.json.gz
evaluate: {slices: [is_impossible]}
gate:
  - {metric: f1, beats_trivial: true}
