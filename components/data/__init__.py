"""The steps from a user's files to training records."""
