"""Reads users' data files. It imports neither TensorFlow nor Beam, so `weft check` can use it."""
