"""Scorer: asks an export about the eval data, from raw inputs, and stores how it did on each unit.

It is apart from the Evaluator so that a new rule or slice needs no new pass over the data.
"""
