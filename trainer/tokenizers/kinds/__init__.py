"""The ways to cut a word into pieces. Each is a class that takes a `Vocabulary`."""

from collections.abc import Callable, Mapping

from trainer.tokenizers.graph.pipeline import Cutter
from trainer.tokenizers.kinds.bpe import Bpe
from trainer.tokenizers.kinds.unigram import Unigram
from trainer.tokenizers.kinds.word_piece import WordPiece
from trainer.tokenizers.vocabulary import Kind, Vocabulary

KINDS: dict[Kind, Callable[[Vocabulary, Mapping[str, int]], Cutter]] = {
    "word_piece": WordPiece,
    "bpe": Bpe,
    "unigram": Unigram,
}
