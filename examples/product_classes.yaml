# Which classes of things a product's picture shows, from the query. Run prepare.py first.
name: product_classes
task: {type: classify, multi_label: true, separators: "|"}
data: {train: data/product_classes.csv, eval: 0.2}
model: {pooling: mean}
train: {epochs: 8, batch_size: 16}
