"""Helps to label data: `weft audit` and `weft suggest`."""
