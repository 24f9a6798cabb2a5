"""A word-piece vocabulary, and how text is normalised before it is looked up."""

from pydantic import BaseModel, ConfigDict, model_validator

SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")


class Normalisation(BaseModel):
    """Text normalisation settings, named as in Hugging Face's `tokenizer_config.json`."""

    model_config = ConfigDict(frozen=True)

    do_lower_case: bool = True
    strip_accents: bool | None = None
    """If None, accents are stripped whenever the text is lower-cased."""
    tokenize_chinese_chars: bool = True


class Vocabulary(BaseModel):
    pieces: list[str]
    normalisation: Normalisation = Normalisation()

    @model_validator(mode="after")
    def _has_special_tokens(self) -> "Vocabulary":
        missing = [token for token in ("[UNK]", "[CLS]", "[SEP]") if token not in self.pieces]
        if missing:
            raise ValueError(f"not a BERT word-piece vocabulary: it lacks {', '.join(missing)}")
        return self
