"""A model server that implements TensorFlow Serving's REST and gRPC protocols."""
