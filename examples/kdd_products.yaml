# Shop queries against products' regions. These rows have boxes and class names, but no features.
name: kdd_products
task:
  type: multimodal
  class_names: ${WEFT_DATA}/kdd2020_multimodal/multimodal_labels.txt
data:
  train: ${WEFT_DATA}/kdd2020_multimodal/train_1000_no_features.tsv
  eval: 0.25
