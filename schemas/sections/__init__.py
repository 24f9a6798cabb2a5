"""The sections of a spec, each as a typed model."""
