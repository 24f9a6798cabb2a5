"""ExampleGen: users' files to raw examples, split into train, validation and eval."""
