# A small LSTM language model. WikiText-2's validation file is its training text.
name: wikitext_lm
task:
  type: lstm_lm
  tokens: spaces  # the files are tokenised already
  shards: 2
data:
  train: ${WEFT_DATA}/wikitext2/valid.txt.gz
  eval: ${WEFT_DATA}/wikitext2/test.txt.gz
  validation: 0.05
train: {epochs: 20}
