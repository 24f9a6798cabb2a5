"""The features and the network of the tabular task."""
