"""Reads CoNLL files, which have a word on each line and a blank line after each sentence."""
