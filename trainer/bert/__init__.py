"""The BERT encoder: its configuration, layers and pretrained weights."""
