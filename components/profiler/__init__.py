"""Profiler: what the data look like, which rows train and eval share, and how they have drifted."""
