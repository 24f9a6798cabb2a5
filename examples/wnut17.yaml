# People, places and products in social media, from CoNLL files.
name: wnut17
task: tag
data:
  train: ${WEFT_DATA}/wnut17/train.conll
  validation: ${WEFT_DATA}/wnut17/dev.conll
  eval: ${WEFT_DATA}/wnut17/test.conll
gate:
  - {metric: f1, at_least: 0.3}
  - {metric: recall, label: person, at_least: 0.3}
