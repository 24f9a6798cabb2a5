"""Finds, reads, compares and writes checkpoints in the formats of other tools."""
