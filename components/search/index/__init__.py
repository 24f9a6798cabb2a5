"""Builds the search index of a version: passages, their vectors, and the choices of the ranking."""
