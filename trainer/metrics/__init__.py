"""Metrics in NumPy, shared by validation and the Evaluator."""
