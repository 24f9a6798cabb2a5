"""Runs an export over files: predictions, embeddings and explanations."""
