"""Fits temperatures and thresholds to predictions on held-out rows. It needs no TensorFlow."""
