"""Evaluator: turns scores into sliced metrics with TFMA, and judges them by the gate."""
