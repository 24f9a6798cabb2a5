"""Report: one self-contained HTML page on a run, without a script and without a request."""
