"""What the code that splits texts into words knows about writing systems."""

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, kana and Han, which use no spaces, as ranges of a pattern."""
