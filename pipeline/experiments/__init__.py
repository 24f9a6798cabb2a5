"""Works on finished runs: `weft runs`, `weft promote` and `weft compare`."""
