"""Writes a trained network as a SavedModel."""
