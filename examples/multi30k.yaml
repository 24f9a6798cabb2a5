# German to English, by two shards. With two GPUs, add `runtime: {split: model}`.
name: multi30k
task: {type: seq2seq, shards: 2, hidden: 128, layers: 3, vocabulary: 6000, lowercase: true}
data:
  train: ${WEFT_DATA}/multi30k/train.de.gz
  validation: ${WEFT_DATA}/multi30k/val.de.gz
  eval: ${WEFT_DATA}/multi30k/test_2016_flickr.de.gz
  aligned: {source: de, target: en}  # each file has a twin, with `en` for `de` in its name
train: {epochs: 8}
gate:
  - {metric: bleu, at_least: 25}
