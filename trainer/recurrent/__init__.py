"""The networks that read word by word."""
