"""Distributes each batch over cores, devices and workers."""
