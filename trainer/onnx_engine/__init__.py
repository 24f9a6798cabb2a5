"""Runs a version's ONNX model on raw text. Nothing here imports TensorFlow."""
