"""The one Transformer encoder on packed tokens, which every family configures."""
