"""Writes a task's signatures as ONNX, by translating the graphs that its own code traces."""
