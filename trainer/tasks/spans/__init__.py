"""The tasks that answer with spans of their input: `tag` and `answer`."""
