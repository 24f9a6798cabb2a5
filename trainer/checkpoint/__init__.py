"""Checkpoints in other tools' formats: finding, reading, comparing and writing them."""
