"""Reads the spans of a text, which are entities or answers, in the forms that tools write."""
