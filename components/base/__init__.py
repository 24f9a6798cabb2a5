"""The base classes of the components, and the code that starts their Beam jobs."""
