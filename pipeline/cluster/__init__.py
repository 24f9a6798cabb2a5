"""A spec as a pipeline definition for Kubeflow or Vertex AI, and its steps in their pods."""
