"""Runs a pipeline on this machine: the runner, its cache, the work folder and progress."""
