"""Evaluator: measures the export with TFMA, and judges it by the gate."""
