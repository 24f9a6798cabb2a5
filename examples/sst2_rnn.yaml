# The sentiment of sentences from film reviews, by a GRU that starts from GloVe's vectors.
name: sst2_rnn
task:
  type: rnn_classify
  cell: gru
  tokens: spaces  # the files are tokenised already
  vectors: ${WEFT_DATA}/glove/glove.6B.50d-relativized.txt.gz
data:
  train: ${WEFT_DATA}/sst2/train.tsv
  validation: ${WEFT_DATA}/sst2/dev.tsv
  eval: ${WEFT_DATA}/sst2/test.tsv
  header: [text, label]
