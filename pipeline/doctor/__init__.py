"""`weft doctor`: what a bug report needs, and whether it is as it should be."""
