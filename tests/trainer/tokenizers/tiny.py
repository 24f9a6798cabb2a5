"""A tiny tokenizer in the style of each family, made by the `tokenizers` library alone.

`write(style, folder)` saves one as `transformers` would. All have the words of `tests.toy`, and
fewer than `MOST_PIECES` pieces.
"""

import functools
import json
import random
import string
import tempfile
from pathlib import Path

from tokenizers import AddedToken, Tokenizer, models, normalizers, pre_tokenizers, processors
from tokenizers.trainers import BpeTrainer

from tests import toy
from trainer.tokenizers.loading import load_tokenizer

MOST_PIECES = 400
WORDS = [*toy.FILLER, *(word for words in toy.TOPICS.values() for word in words), "creme", "山水"]
LETTERS = [*string.ascii_lowercase, *"0123456789.,!'è山水"]
ANGLES = {"cls": "<s>", "pad": "<pad>", "sep": "</s>", "unk": "<unk>", "mask": "<mask>"}
BRACKETS = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}


def _word_piece(tokens):
    pieces = dict.fromkeys([*tokens.values(), *WORDS, *LETTERS, *(f"##{c}" for c in LETTERS)])
    ids = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token=tokens["unk"]))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _bpe(tokens):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = BpeTrainer(
        vocab_size=MOST_PIECES - 10,
        special_tokens=list(tokens.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([f"{word} {word}" for word in WORDS] + ["aaaa aaa's"], trainer)
    return tokenizer


def _unigram(tokens):
    words = [f"▁{word}" for word in WORDS] + ["aa", "ab", "ba", "re", "er"]
    scored = [(token, 0.0) for token in tokens.values()]
    scored += [(piece, -3.0 - len(piece) / 7) for piece in words]
    scored += [(letter, -5.0) for letter in ["▁", *LETTERS]]
    tokenizer = Tokenizer(models.Unigram(scored, list(tokens).index("unk")))
    tokenizer.normalizer = normalizers.NFKC()
    steps = [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    return tokenizer


STYLES = {
    "bert": (_word_piece, BRACKETS, "[CLS] $A [SEP] $B:1 [SEP]:1"),
    "mpnet": (_word_piece, ANGLES, "<s> $A </s> </s> $B </s>"),
    "roberta": (_bpe, ANGLES, "<s> $A </s> </s> $B </s>"),
    "modernbert": (_bpe, BRACKETS, "[CLS] $A [SEP] $B [SEP]"),
    "xlm-roberta": (_unigram, ANGLES, "<s> $A </s> </s> $B </s>"),
}


@functools.cache
def _described(style):
    build, tokens, pair = STYLES[style]
    tokenizer = build(tokens)
    takes_space = {tokens["mask"]} if style != "bert" else set()
    tokenizer.add_special_tokens(
        [AddedToken(t, lstrip=t in takes_space, normalized=False) for t in tokens.values()]
    )
    if style == "modernbert":
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.add_tokens(["  ", "    "])
    around = [(tokens[role], tokenizer.token_to_id(tokens[role])) for role in ("cls", "sep")]
    single = f"{tokens['cls']} $A {tokens['sep']}"
    tokenizer.post_processor = processors.TemplateProcessing(single, pair, around)
    return tokenizer.to_str()


def reference(style):
    """Returns a new copy of the library's tokenizer."""
    return Tokenizer.from_str(_described(style))


def write(style, folder, tokenizer=None, **settings):
    """Saves the style's tokenizer, or a changed `tokenizer`, in `folder`. Returns its path."""
    folder.mkdir(parents=True, exist_ok=True)
    (tokenizer or reference(style)).save(str(folder / "tokenizer.json"))
    named = {f"{role}_token": token for role, token in STYLES[style][1].items()}
    inputs = ["input_ids", *["token_type_ids"] * (style == "bert"), "attention_mask"]
    generic = {"tokenizer_class": "PreTrainedTokenizerFast", "model_input_names": inputs}
    (folder / "tokenizer_config.json").write_text(json.dumps(generic | named | settings))
    return str(folder)


@functools.cache
def tokenizer(style):
    """Returns Weft's tokenizer of a style. The tests share it, and so its traced graph."""
    with tempfile.TemporaryDirectory() as folder:
        return load_tokenizer(write(style, Path(folder)))


_FRAGMENTS = [
    *"ab c  \t\n\r\0'sStlre1 2.,!-",
    *"é\u0301\u0323\u0308\u0345ßİΣﬁ…µ²Ａｶﾞ▁\xa0\u3000\u2028\x85\ufffd\ufdd0",
    *"山水한\u1100\u1161\u11a8ก\u0e33\u0e48कि\u094dяع\u0651\u0600",
    *"🙂👍🏽🇩🇪\u200d\u200b\ufe0f",
    *["<mask>", "[MASK]", "<s>", "<unk>", "[SEP]", " the", "cat", "   ", "'ll", "\r\n"],
]


def mixed_texts(count, seed=0):
    """Returns random mixtures of scripts, emoji, combining marks, spaces and special tokens."""
    draw = random.Random(seed)
    return ["".join(draw.choices(_FRAGMENTS, k=draw.randint(0, 12))) for _ in range(count)]
