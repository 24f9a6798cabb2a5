"""The pipeline's TFX components and their Beam jobs."""
