"""A model server with TensorFlow Serving's protocols, and the checks of an export against it."""
