"""The `tabular` task and its wide and deep network."""
