# How many regions a product's picture has, from the query that found it and the picture's height.
name: counts
task: {type: "counts:Counts", unit: 100}  # counts.py lies beside this file
data:
  train: ${WEFT_DATA}/kdd2020_multimodal/train_1000_no_features.tsv
  eval: 0.2
  columns: {text: query, size: image_h, label: num_boxes}
model: {encoder: google/bert_uncased_L-2_H-128_A-2}
train: {epochs: 5}
