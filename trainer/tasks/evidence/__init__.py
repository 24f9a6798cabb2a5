"""The `evidence` task and its networks."""
