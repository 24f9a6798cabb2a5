"""The folder of numbered versions: reading it, pushing to it and rolling back."""
