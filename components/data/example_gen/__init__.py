"""ExampleGen turns the user's files into raw examples for train, validation and eval."""
