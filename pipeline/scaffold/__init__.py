"""`weft init` and `weft check`: writes a first spec, and checks one against its data."""
