# Whether one sentence entails another. SNLI's small dev file is the training set.
name: snli_spinn
task:
  type: spinn
  vectors: ${WEFT_DATA}/glove/glove.6B.50d-relativized.txt.gz
data:
  train: ${WEFT_DATA}/snli/snli_1.0_dev.jsonl.gz
  eval: ${WEFT_DATA}/snli/snli_1.0_test.jsonl.gz
  columns: {id: pairID}  # the parses and gold_label are found by their names
  relabel: {"-": ""}  # its annotators did not agree
train: {epochs: 12}
