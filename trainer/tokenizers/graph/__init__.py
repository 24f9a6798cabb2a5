"""The stages of a tokenizer, as TensorFlow graphs over the code points of a batch of texts."""
