"""The `multimodal` task and its network."""
