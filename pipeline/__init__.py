"""The `weft` command, and the way from a spec to a running TFX pipeline."""
