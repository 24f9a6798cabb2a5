"""The frozen encoder and the network of the `evidence` task."""
