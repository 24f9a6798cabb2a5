"""Reads the folder of numbered versions, pushes to it, and rolls it back."""
