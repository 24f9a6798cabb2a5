"""The BERT family: its configuration, its network and the names of its weights."""
