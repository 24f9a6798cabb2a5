"""Lets Beam ship Weft to its workers (`--setup_file`). The metadata is in pyproject.toml."""

from setuptools import setup

setup()
