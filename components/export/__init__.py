"""Makes what is served from the trained weights."""
