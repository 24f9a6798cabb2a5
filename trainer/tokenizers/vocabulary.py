"""A tokenizer's whole description, as plain data: its pieces, and how text becomes them."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
"""BERT's special tokens, which a vocabulary that Weft learns has too."""
MASK = "[MASK]"
"""In requests and in a task's `special_pieces`, this stands for any tokenizer's mask token."""
MAX_WORD_LENGTH = 100
"""BERT's maximum length of a word in characters. A longer word becomes one unknown token."""
Kind = Literal["word_piece", "bpe", "unigram"]


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Normalisation(_Frozen):
    """The settings of BERT's normaliser, named as in Hugging Face's `tokenizer_config.json`."""

    do_lower_case: bool = True
    strip_accents: bool | None = None
    """If None, accents are stripped whenever the text is lower-cased."""
    tokenize_chinese_chars: bool = True

    @property
    def strips_accents(self) -> bool:
        return self.do_lower_case if self.strip_accents is None else self.strip_accents


class Splitting(_Frozen):
    """How normalised text is split into words, which no token crosses.

    Attributes:
        rule: `bert` splits at white space and around each punctuation mark, `spaces` at white
            space, and `words` also where word characters meet others. `bytes` is GPT-2's rule,
            and spells each word as bytes. `none` leaves the splitting to `marker`.
        marker: SentencePiece's character for a space, which starts a word.
        prefix_space: Whether a text's first word is spelt as if it followed a space.
    """

    rule: Literal["bert", "spaces", "words", "bytes", "none"] = "bert"
    marker: str | None = None
    prefix_space: bool = False


class AddedToken(_Frozen):
    """A piece that is matched in the text before that is split into words.

    The fields are those of `tokenizer.json`, apart from `is_extra`, which says that the rest of the
    tokenizer does not know the piece.
    """

    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = True
    is_extra: bool = False


class Template(_Frozen):
    """The special tokens around one text, and around a pair.

    Attributes:
        single: The pieces before and after one text.
        pair: The pieces before, between and after two texts.
        pair_segments: The segment id of each of those pieces and of the two texts, in order.
    """

    single: tuple[list[str], list[str]] = (["[CLS]"], ["[SEP]"])
    pair: tuple[list[str], list[str], list[str]] = (["[CLS]"], ["[SEP]"], ["[SEP]"])
    pair_segments: list[int] = [0, 0, 0, 1, 1]

    @classmethod
    def berts(cls, first: str, separator: str) -> "Template":
        return cls(single=([first], [separator]), pair=([first], [separator], [separator]))

    @classmethod
    def robertas(cls, first: str, separator: str) -> "Template":
        pair = ([first], [separator, separator], [separator])
        return cls(single=([first], [separator]), pair=pair, pair_segments=[0] * 6)

    def around(self, parts: int) -> Sequence[list[str]]:
        """Returns the pieces before each of one or two parts, and then those after the last."""
        return self.single if parts == 1 else self.pair

    def segments(self, parts: int) -> list[int]:
        """Returns the segment id of each special token and part, in order."""
        return [0] * (1 + sum(map(len, self.single))) if parts == 1 else self.pair_segments


class Vocabulary(BaseModel):
    """Describes a tokenizer of any kind. The defaults are BERT's.

    Attributes:
        pieces: The name of each id.
        normalisation: The settings of the `BertNormalizer` in `normalisers`, if there is one.
        normalisers: The steps of normalisation, each as `tokenizer.json` writes it.
        splitting: How the normalised text is split into words.
        kind: How a word is cut into pieces.
        inner_prefix: For word piece, the prefix of the pieces that continue a word.
        max_word_length: For word piece, the characters of the longest word that is cut.
        merges: For BPE, the pairs of pieces to merge, best first, each with a space between.
        missing_bytes: For BPE, whether bytes without a piece are dropped, or become one unknown
            token each or one for each run.
        scores: For unigram, the log probability of each piece.
        added: The added tokens. The special tokens below count as such without being listed.
        splits_special_tokens: Whether a special token in a text is read as ordinary characters.
        template: The special tokens around an input.
        unknown: The piece for text that the vocabulary cannot spell.
        pad: The piece that other libraries pad with. `pieces` may lack it.
        mask: The piece that hides a token from a masked language model. `pieces` may lack it.
    """

    pieces: list[str]
    normalisation: Normalisation = Normalisation()
    normalisers: list[dict[str, Any]] = [{"type": "BertNormalizer"}]
    splitting: Splitting = Splitting()
    kind: Kind = "word_piece"
    inner_prefix: str = "##"
    max_word_length: int = MAX_WORD_LENGTH
    merges: list[str] = []
    missing_bytes: Literal["dropped", "each", "fused"] = "dropped"
    scores: list[float] = []
    added: list[AddedToken] = []
    splits_special_tokens: bool = False
    template: Template = Template()
    unknown: str = "[UNK]"
    pad: str = "[PAD]"
    mask: str = MASK

    @model_validator(mode="after")
    def _has_special_tokens(self) -> "Vocabulary":
        if missing := [token for token in self.needed if token not in self.pieces]:
            raise ValueError(f"the vocabulary lacks {', '.join(missing)}")
        if self.kind == "unigram" and len(self.scores) != len(self.pieces):
            raise ValueError("a unigram vocabulary needs a score for each piece")
        known = set(self.pieces) if self.merges else set()
        for merge in self.merges:
            left, _, right = merge.partition(" ")
            if not (left in known and right in known and left + right in known):
                raise ValueError(f"the merge {merge!r} has pieces that the vocabulary lacks")
        return self

    @model_serializer(mode="wrap")
    def _without_defaults(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Keeps a BERT's stored description, and so its digests, as they have always been."""
        kept = {"pieces", "normalisation", *self._unlike_berts}
        return {name: value for name, value in serialise(self).items() if name in kept}

    @property
    def is_berts(self) -> bool:
        """Whether a `vocab.txt` and `normalisation` describe all of it."""
        return not self._unlike_berts

    @property
    def needed(self) -> list[str]:
        """The pieces that every input may need: `unknown`, and those of the template."""
        groups = [[self.unknown], *self.template.single, *self.template.pair]
        return list(dict.fromkeys(piece for group in groups for piece in group))

    @property
    def added_tokens(self) -> list[AddedToken]:
        """All added tokens, including the special tokens that `added` does not list."""
        named = [*self.needed, *(name for name in (self.pad, self.mask) if name in self.pieces)]
        tokens = {name: AddedToken(content=name) for name in named}
        return list((tokens | {token.content: token for token in self.added}).values())

    def lacking(self, pieces: Sequence[str]) -> list[str]:
        """Returns those of `pieces` that are missing, with `MASK` read as this one's mask."""
        own = (self.mask if piece == MASK else piece for piece in pieces)
        return [piece for piece in own if piece not in self.pieces]

    def word_pieces(self) -> list[str]:
        """Returns the pieces that words are cut into, by id. An extra token's is empty."""
        extra = {token.content for token in self.added if token.is_extra}
        return ["" if piece in extra else piece for piece in self.pieces] if extra else self.pieces

    def subset(self, rows: Sequence[int]) -> "Vocabulary":
        """Returns the vocabulary of only the pieces with these ids, in this order."""
        pieces = [self.pieces[row] for row in rows]
        kept = set(pieces)
        merges = [m for m in self.merges if kept.issuperset([*m.split(" "), m.replace(" ", "")])]
        # A byte that has lost its piece must leave a trace.
        is_dropping = self.kind == "bpe" and self.missing_bytes == "dropped"
        return self.model_copy(
            update={
                "pieces": pieces,
                "merges": merges,
                "missing_bytes": "each" if is_dropping else self.missing_bytes,
                "scores": [self.scores[row] for row in rows] if self.scores else [],
                "added": [token for token in self.added if token.content in kept],
            }
        )

    def with_casing(self, lower_case: bool) -> "Vocabulary":
        """Returns this vocabulary with lower-casing switched on or off."""
        steps = [step for step in self.normalisers if step["type"] != "Lowercase"]
        if any(step["type"] == "BertNormalizer" for step in steps):
            changed = Normalisation(do_lower_case=lower_case)
            return self.model_copy(update={"normalisers": steps, "normalisation": changed})
        first = [{"type": "Lowercase"}] if lower_case else []
        return self.model_copy(update={"normalisers": first + steps})

    def lower_cased(self) -> "Vocabulary":
        """Returns a vocabulary that lower-cases text first, and changes nothing else."""
        kinds = {step["type"] for step in self.normalisers}
        if "Lowercase" in kinds or ("BertNormalizer" in kinds and self.normalisation.do_lower_case):
            return self
        return self.model_copy(update={"normalisers": [{"type": "Lowercase"}, *self.normalisers]})

    @property
    def _unlike_berts(self) -> list[str]:
        fields = type(self).model_fields.items()
        changed = (name for name, field in fields if getattr(self, name) != field.default)
        return [name for name in changed if name not in ("pieces", "normalisation")]
