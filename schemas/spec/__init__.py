"""The whole spec: its root model, its YAML file, its JSON Schema and its reference page."""
