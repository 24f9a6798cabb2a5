# Sentiment is learned from book reviews, for kitchen reviews whose labels training never sees.
name: amazon_domains
task: {type: domain_adapt, unlabelled: kitchen}
data:
  train:
    - ${WEFT_DATA}/amazon_multidomain/books.jsonl.gz
    - ${WEFT_DATA}/amazon_multidomain/kitchen.jsonl.gz
  eval: 0.3
  validation: 0
model: {encoder: google/bert_uncased_L-2_H-128_A-2, pooling: mean}
evaluate: {slices: [domain]}
