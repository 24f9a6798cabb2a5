"""Raw text to packed token ids, as TensorFlow graphs that training and serving share."""
