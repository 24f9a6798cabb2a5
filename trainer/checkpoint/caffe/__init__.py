"""Converts a checkpoint to a Caffe model."""
