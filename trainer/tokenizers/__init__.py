"""Turns raw text into token ids, as TensorFlow graphs."""
