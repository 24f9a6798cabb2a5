"""Pretrained encoders: finding them, running them and explaining their answers."""
