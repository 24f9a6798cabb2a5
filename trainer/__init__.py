"""Tokenizer, networks, tasks, the training loop and the export."""
