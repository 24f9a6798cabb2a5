"""Builds the TFX pipeline of a spec."""
