"""The readers of the small files beside a checkpoint: its JSON settings and its tokenizer."""

from trainer.io.small_files import read_json, read_lines, reading
from trainer.tokenizers.loading import TOKENIZER_FILES, is_cased, read_vocabulary

__all__ = ["TOKENIZER_FILES", "is_cased", "read_json", "read_lines", "read_vocabulary", "reading"]
