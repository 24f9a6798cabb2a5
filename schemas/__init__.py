"""The typed spec, the layouts of what Weft stores, and its errors. Imports no TensorFlow."""
