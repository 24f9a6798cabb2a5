"""What finds the rows that need a person: `weft audit`, `weft drift` and `weft suggest`."""
