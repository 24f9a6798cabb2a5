# Made-up products, of which only the features tell the query. Run prepare.py first.
name: generated_products
task: {type: multimodal, feature_size: 64}
data: {train: data/products.jsonl, eval: 0.2}
model: {encoder: google/bert_uncased_L-2_H-128_A-2, pooling: mean, dropout: 0}
train: {epochs: 4, batch_size: 16, learning_rate: 5e-4}
