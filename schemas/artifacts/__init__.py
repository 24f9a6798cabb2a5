"""The JSON files that steps store, and the version of each stored format."""
