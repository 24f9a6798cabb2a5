"""Scores a model, judges it by the gate, and writes the report."""
