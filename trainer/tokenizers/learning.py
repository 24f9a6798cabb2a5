"""Learns a word-piece vocabulary from word counts."""

import collections
from collections.abc import Iterable, Mapping

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from trainer.tokenizers.characters import normaliser
from trainer.tokenizers.tokenizer import MAX_WORD_LENGTH
from trainer.tokenizers.vocabulary import SPECIAL_TOKENS, Normalisation

_MAX_TRAINING_WORDS = 5_000_000
"""The library's trainer takes text, not counts, so counts are scaled to at most about this total.
"""


def count_words(texts: Iterable[str], normalisation: Normalisation) -> collections.Counter[str]:
    """Counts the words in `texts` after the tokenizer's normalisation and splitting."""
    chunks: collections.Counter[str] = collections.Counter()
    for text in texts:
        chunks.update(text.split())
    normalise, splitter = normaliser(normalisation).normalize_str, pre_tokenizers.BertPreTokenizer()
    words: collections.Counter[str] = collections.Counter()
    for chunk, count in chunks.items():
        for word, _ in splitter.pre_tokenize_str(normalise(chunk)):
            if len(word) <= MAX_WORD_LENGTH:
                words[word] += count
    return words


def learn_pieces(words: Mapping[str, int], size: int) -> list[str]:
    """Learns at most `size` word pieces from word counts. The result is deterministic."""
    alphabet = _alphabet(words, 3 * (size - len(SPECIAL_TOKENS)) // 4)
    known, scale = set(alphabet), min(_MAX_TRAINING_WORDS / max(sum(words.values()), 1), 1)
    corpus = (
        f"{word} " * max(round(count * scale), 1)
        for word, count in words.items()
        if known.issuperset(word)
    )
    tokenizer = Tokenizer(models.WordPiece())
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    # Ties between merges are broken by id, and the library would number `##x` in hash order.
    # Passing the alphabet as special tokens fixes the ids.
    trainer = trainers.WordPieceTrainer(
        vocab_size=size, special_tokens=[*SPECIAL_TOKENS, *alphabet], show_progress=False
    )
    tokenizer.train_from_iterator(corpus, trainer)
    ids = tokenizer.get_vocab()
    return sorted(ids, key=ids.__getitem__)


def _alphabet(words: Mapping[str, int], room: int) -> list[str]:
    """Returns the most frequent characters, each also as `##x` if it occurs inside a word."""
    counts: collections.Counter[str] = collections.Counter()
    for word, count in words.items():
        for character in word:
            counts[character] += count
    inner = {character for word in words for character in word[1:]}
    pieces: list[str] = []
    for character in sorted(counts, key=lambda character: (-counts[character], character)):
        forms = [character, f"##{character}"] if character in inner else [character]
        if len(pieces) + len(forms) > room:
            break
        pieces += forms
    return pieces
