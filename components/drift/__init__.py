"""Compares traffic, or any file, with what a version was trained on."""
