"""Searches for the best settings. `pipeline.graph.tuner` is the step that does so."""
