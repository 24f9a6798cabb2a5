"""Spreads a batch over cores, devices and workers."""
