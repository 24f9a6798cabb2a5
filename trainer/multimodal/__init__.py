"""The regions, negatives and network of the `multimodal` task."""
