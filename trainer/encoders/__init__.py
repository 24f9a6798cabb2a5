"""Finds and runs pretrained encoders, and explains their predictions."""
