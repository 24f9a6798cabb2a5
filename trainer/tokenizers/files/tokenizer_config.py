"""`tokenizer_config.json`: what the class that it names and each of its keys do to a tokenizer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from schemas.errors import quote
from trainer.tokenizers.files.tokenizer_json import Json, added_token, unsupported
from trainer.tokenizers.vocabulary import AddedToken, Kind, Normalisation, Template, Vocabulary

_ROLES = ("unk", "pad", "mask", "cls", "sep", "bos", "eos")
_BRACKETS = {"unk": "[UNK]", "pad": "[PAD]", "mask": "[MASK]", "cls": "[CLS]", "sep": "[SEP]"}
_ANGLES = {"unk": "<unk>", "pad": "<pad>", "mask": "<mask>", "cls": "<s>", "sep": "</s>"}


class TokenizerClass(NamedTuple):
    """A tokenizer class of `transformers`: its kind, and its default special tokens."""

    kind: Kind
    tokens: Mapping[str, str]
    needs_json: bool = False
    """Whether it numbers the pieces of its older files in a way of its own."""


_BERT = TokenizerClass("word_piece", _BRACKETS)
_CLASSES = {
    **dict.fromkeys(["bert", "distilbert", "electra", "mobilebert", "convbert"], _BERT),
    **dict.fromkeys(["squeezebert", "retribert", "layoutlm", "lxmert"], _BERT),
    "mpnet": TokenizerClass("word_piece", _ANGLES | {"unk": "[UNK]"}),
    **dict.fromkeys(["roberta", "bart", "longformer"], TokenizerClass("bpe", _ANGLES)),
    "xlmroberta": TokenizerClass("unigram", _ANGLES),
    "camembert": TokenizerClass("unigram", _ANGLES, needs_json=True),
}
_GENERIC = ("PreTrainedTokenizerFast", "TokenizersBackend")
"""The classes that do what `tokenizer.json` says, and read no setting of normalisation."""


def tokenizer_class(settings: Json, model_type: str | None) -> TokenizerClass | None:
    """Returns the class that `transformers` would load, or None for a generic one.

    Raises:
        ValueError: If the class has code of its own that the files do not describe.
    """
    if code := settings.get("auto_map"):
        raise ValueError(
            f"auto_map names a tokenizer in Python, {quote(code)}, which no export can hold"
        )
    if not (name := settings.get("tokenizer_class")):
        return _CLASSES.get((model_type or "").replace("-", ""))
    if name in _GENERIC:
        return None
    if found := _CLASSES.get(name.removesuffix("Fast").removesuffix("Tokenizer").lower()):
        return found
    raise unsupported("tokenizer_class", name)


def configure(
    fields: Json, added: Mapping[int, AddedToken], settings: Json, named: TokenizerClass | None
) -> Vocabulary:
    """Returns the vocabulary that `settings` make of the other files' fields and added tokens.

    Raises:
        ValueError: If a setting has no equal in the graph, or contradicts the other files.
    """
    if named and named.kind != fields["kind"]:
        message = f"the tokenizer's class is for {named.kind}, but its files hold {fields['kind']}"
        raise ValueError(message.replace("_", " "))
    fields = fields | (_overrides(fields, settings) if named else {})
    decoder = settings.get("added_tokens_decoder") or {}
    added = {**added, **{int(index): added_token(entry) for index, entry in decoder.items()}}
    fields |= _with_added(fields, [*sorted(added.items()), *_specials(settings)])

    is_bracketed = _BRACKETS["cls"] in fields["pieces"] or _ANGLES["cls"] not in fields["pieces"]
    names = dict(named.tokens if named else _BRACKETS if is_bracketed else _ANGLES)
    given = {role: settings.get(f"{role}_token") for role in _ROLES}
    names |= {role: _content(token) for role, token in given.items() if token}
    fields["template"] = _template(fields.get("template"), names, settings, named)
    # Byte-level BPE can spell any text, so it may have no unknown token.
    spare = [names["unk"], names["pad"], *fields["template"].single[0]]
    known = [name for name in spare if name in fields["pieces"]] if fields["kind"] == "bpe" else []
    fields.setdefault("unknown", (known or spare)[0])
    # A vocabulary that lacks one of these is written with the unknown token in its place.
    fields |= {role: names[role] for role in ("pad", "mask") if names[role] != names["unk"]}
    fields["splits_special_tokens"] = bool(settings.get("split_special_tokens"))

    vocabulary = Vocabulary(**fields)
    _refuse_the_rest(vocabulary, settings)
    implied = vocabulary.model_copy(update={"added": []}).added_tokens
    listed = [token for token in vocabulary.added if token not in implied]
    return vocabulary.model_copy(update={"added": listed})


def mentioned_tokens(settings: Json) -> list[str]:
    """Returns the tokens that the settings call special."""
    return [token.content for _, token in _specials(settings)]


def as_settings(vocabulary: Vocabulary) -> Json:
    """Returns the contents of the `tokenizer_config.json` that goes with `vocabulary`."""
    # `transformers` would give a missing token an invalid id, or a new one.
    tokens = {"pad_token": vocabulary.pad, "mask_token": vocabulary.mask}
    tokens = {k: v if v in vocabulary.pieces else vocabulary.unknown for k, v in tokens.items()}
    if vocabulary.is_berts:
        return {
            "tokenizer_class": "BertTokenizer",
            **vocabulary.normalisation.model_dump(),
            **tokens,
        }
    before, after = vocabulary.template.single
    tokens |= dict.fromkeys(["cls_token", "bos_token"], before[0])
    tokens |= dict.fromkeys(["sep_token", "eos_token"], after[-1]) if after else {}
    segments = ["token_type_ids"] * any(vocabulary.template.pair_segments)
    return {
        "tokenizer_class": _GENERIC[0],
        "unk_token": vocabulary.unknown,
        **tokens,
        "model_input_names": ["input_ids", *segments, "attention_mask"],
        "split_special_tokens": vocabulary.splits_special_tokens,
    }


def _overrides(fields: Json, settings: Json) -> Json:
    """Returns what a class's own arguments change."""
    if fields["kind"] != "word_piece":
        if (prefix := settings.get("add_prefix_space")) is None:
            return {}
        return {"splitting": fields["splitting"].model_copy(update={"prefix_space": prefix})}
    if "normalisation" not in fields:
        return {}
    return {"normalisation": Normalisation(**fields["normalisation"].model_dump() | settings)}


def _content(token: str | Json) -> str:
    return token if isinstance(token, str) else token["content"]


def _specials(settings: Json) -> list[tuple[None, AddedToken]]:
    entries: list[Any] = [settings.get(f"{role}_token") for role in _ROLES]
    for key in ("additional_special_tokens", "extra_special_tokens"):
        more = settings.get(key) or []
        entries += more.values() if isinstance(more, dict) else more
    flagged = ({"content": e} if isinstance(e, str) else e for e in entries if e)
    return [(None, added_token(entry | {"special": True})) for entry in flagged]


def _with_added(fields: Json, tokens: list[tuple[int | None, AddedToken]]) -> Json:
    """Gives each new token the next id, as `tokenizers` does. A token's first mention counts."""
    pieces, added = list(fields["pieces"]), {}
    known = {token.content for _, token in tokens}.intersection(pieces)
    for index, token in tokens:
        if (name := token.content) in added or not name:
            continue
        if "\0" in name or "\ufffd" in name:
            raise unsupported("an added token", name)
        if name not in known:
            pieces.append(name)
        if index is not None and pieces[index : index + 1] != [name]:
            raise ValueError(
                f"the added token {quote(name)} has the id {index}, but the vocabulary gives it "
                f"{pieces.index(name)}"
            )
        added[name] = token.model_copy(update={"is_extra": name not in known})
    earlier = [token for token in fields.get("added", []) if token.content not in added]
    scores = fields.get("scores", [])
    padding = [0.0] * (len(pieces) - len(scores)) if scores else []
    return {"pieces": pieces, "scores": scores + padding, "added": [*added.values(), *earlier]}


def _template(
    described: Template | None,
    names: Mapping[str, str],
    settings: Json,
    named: TokenizerClass | None,
) -> Template:
    template = described
    if named and not template:
        template = (Template.berts if named is _BERT else Template.robertas)(
            names["cls"], names["sep"]
        )
    if not (template and template.single[0] and template.pair[0]):
        raise ValueError(
            "the tokenizer puts no special token before a text, which an encoder needs"
        )
    if "token_type_ids" in settings.get("model_input_names", ["token_type_ids"]):
        return template
    return template.model_copy(update={"pair_segments": [0] * len(template.pair_segments)})


def _refuse_the_rest(vocabulary: Vocabulary, settings: Json) -> None:
    if (side := settings.get("truncation_side", "right")) != "right":
        raise unsupported("truncation_side", side)
    for key, pieces in zip(
        ("add_bos_token", "add_eos_token"), vocabulary.template.single, strict=True
    ):
        if settings.get(key) not in (None, bool(pieces)):
            raise ValueError(f"{key} is {quote(settings[key])}, but the template says otherwise")
    whole = {token.content for token in vocabulary.added_tokens}
    disputed = {
        "do_basic_tokenize": settings.get("do_basic_tokenize") is False,
        "never_split": not whole.issuperset(settings.get("never_split") or ()),
    }
    for key in filter(disputed.__getitem__, disputed):
        raise ValueError(
            f"{key} is {quote(settings[key])}, which only the slow tokenizer of `transformers` 4 "
            "obeys, so the right ids are in doubt. Remove the key to get those of the fast one"
        )
