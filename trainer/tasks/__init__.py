"""One module for each task, and the interface that they share."""
