"""The parts of inferring a spec: the layout of a file, the roles of its columns, and the label."""
