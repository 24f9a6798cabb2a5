"""The layers and functions that networks are made of."""
