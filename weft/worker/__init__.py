"""The worker process. It is the only part of `weft` that imports Weft's other packages."""
