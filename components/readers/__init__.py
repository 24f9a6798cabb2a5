"""Reads users' tables. Imports neither TensorFlow nor Beam, so `weft check` can use it."""
