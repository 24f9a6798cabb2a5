"""What all components share: the step's base classes, Beam jobs and runners."""
