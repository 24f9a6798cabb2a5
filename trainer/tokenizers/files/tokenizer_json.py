"""`tokenizer.json`, to and from a `Vocabulary`. What the graph cannot do is refused by name."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tokenizers

from schemas.errors import quote
from trainer.tokenizers.vocabulary import (
    MAX_WORD_LENGTH,
    AddedToken,
    Normalisation,
    Splitting,
    Template,
    Vocabulary,
)

Json = dict[str, Any]
_PLAIN_NORMALISERS = ("Lowercase", "StripAccents", "NFC", "NFD", "NFKC", "NFKD")
_RUN_OF_SPACES = re.compile(r" (\+|\{[1-9]\d?,\})")
"""The regular expressions of converted SentencePiece models, which RE2 reads as Oniguruma does."""
_RULES = {"BertPreTokenizer": "bert", "WhitespaceSplit": "spaces", "Whitespace": "words"}
_MOST_GAPS = 10_000
_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def unsupported(key: str, value: Any) -> ValueError:
    return ValueError(f"{key} is {quote(value)}, which Weft's tokenizers do not support")


def read_fields(described: Json) -> Json:
    """Returns the fields of a `Vocabulary` that the file gives, apart from its added tokens.

    Raises:
        ValueError: If a part or a setting has no equal in the graph.
    """
    if (side := (described.get("truncation") or {}).get("direction", "Right")) != "Right":
        raise unsupported("truncation.direction", side)
    fields = _model(described["model"]) | _normalisers(described.get("normalizer"))
    fields["splitting"] = splitting = _splitting(described.get("pre_tokenizer"))
    if (fields["kind"] == "bpe") != (splitting.rule == "bytes"):
        raise ValueError(
            "Weft reads BPE models with the ByteLevel pre_tokenizer only, and no others"
        )
    return fields | {"template": _template(described.get("post_processor"))}


def added_token(entry: Mapping[str, Any]) -> AddedToken:
    """Reads an added token, as any of the files writes one."""
    defaults = {"special": False, "normalized": not entry.get("special", False)}
    flags = {flag: entry[flag] for flag in _FLAGS if entry.get(flag) is not None}
    return AddedToken(content=entry["content"], **defaults | flags)


def by_id(ids: Mapping[str, int]) -> list[str]:
    """Returns the pieces in the order of their ids. An id without a piece gets an empty one."""
    if not all(0 <= index < 2 * len(ids) + _MOST_GAPS for index in ids.values()):
        raise ValueError("the ids of its pieces do not count up from 0")
    pieces = [""] * (max(ids.values()) + 1)
    for piece, index in ids.items():
        pieces[index] = piece
    return pieces


def as_json(vocabulary: Vocabulary) -> Json:
    """Returns the contents of the `tokenizer.json` that describes `vocabulary`."""
    ids = {piece: index for index, piece in enumerate(vocabulary.pieces)}
    added = [
        {"id": ids[token.content], **token.model_dump(exclude={"is_extra"})}
        for token in vocabulary.added_tokens
    ]
    marker, splitters = vocabulary.splitting.marker, _splitters_json(vocabulary.splitting)
    decoder = {"type": "WordPiece", "prefix": vocabulary.inner_prefix, "cleanup": True}
    return {
        "version": "1.0",
        "added_tokens": sorted(added, key=lambda token: token["id"]),
        "normalizer": _normaliser_json(vocabulary),
        "pre_tokenizer": _sequence("pretokenizers", splitters),
        "post_processor": _template_json(vocabulary.template, ids),
        "decoder": splitters[-1] if marker or vocabulary.kind == "bpe" else decoder,
        "model": _model_json(vocabulary, ids),
    }


def library_tokenizer(vocabulary: Vocabulary) -> tokenizers.Tokenizer:
    """Returns the same tokenizer in the `tokenizers` library, which needs no TensorFlow."""
    tokenizer = tokenizers.Tokenizer.from_str(json.dumps(as_json(vocabulary)))
    tokenizer.encode_special_tokens = vocabulary.splits_special_tokens
    return tokenizer


def library_normaliser(vocabulary: Vocabulary) -> Callable[[str], str]:
    """Returns the normaliser alone, which is much quicker to build than the whole tokenizer."""
    model = {"type": "WordLevel", "vocab": {}, "unk_token": ""}
    described = json.dumps({"normalizer": _normaliser_json(vocabulary), "model": model})
    normaliser = tokenizers.Tokenizer.from_str(described).normalizer
    return normaliser.normalize_str if normaliser else str


def _steps(part: Json | None, key: str) -> Iterator[Json]:
    """Yields the steps of a part, which may be absent or a nested sequence."""
    if part and part["type"] == "Sequence":
        for step in part[key]:
            yield from _steps(step, key)
    elif part:
        yield part


def _sequence(key: str, steps: list[Json]) -> Json | None:
    return {"type": "Sequence", key: steps} if len(steps) > 1 else next(iter(steps), None)


def _model(model: Json) -> Json:
    # Early releases of the library wrote no type.
    implied = "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
    kind = model.get("type", implied)
    refused = ["dropout", "byte_fallback", "ignore_merges", "end_of_word_suffix"]
    for key in refused + ["continuing_subword_prefix"] * (kind == "BPE"):
        if model.get(key):
            raise unsupported(f"model.{key}", model[key])
    if kind == "WordPiece":
        return {
            "kind": "word_piece",
            "pieces": by_id(model["vocab"]),
            "unknown": model.get("unk_token", "[UNK]"),
            "inner_prefix": model.get("continuing_subword_prefix", "##"),
            "max_word_length": model.get("max_input_chars_per_word", MAX_WORD_LENGTH),
        }
    if kind == "BPE":
        merges = [pair if isinstance(pair, str) else " ".join(pair) for pair in model["merges"]]
        fields = {"kind": "bpe", "pieces": by_id(model["vocab"]), "merges": merges}
        if unknown := model.get("unk_token"):
            missing = "fused" if model.get("fuse_unk") else "each"
            fields |= {"unknown": unknown, "missing_bytes": missing}
        return fields
    if kind != "Unigram":
        raise unsupported("model.type", kind)
    if model.get("unk_id") is None:
        raise ValueError("model.unk_id is not set, so a character without a piece has no id")
    pieces, scores = ([entry[column] for entry in model["vocab"]] for column in (0, 1))
    return {
        "kind": "unigram",
        "pieces": pieces,
        "scores": scores,
        "unknown": pieces[model["unk_id"]],
    }


def _model_json(vocabulary: Vocabulary, ids: Mapping[str, int]) -> Json:
    # The library numbers extra tokens from the end of the model, so only the last can stay out.
    pieces, known = vocabulary.pieces, vocabulary.word_pieces()
    size = next(index for index in range(len(pieces), 0, -1) if known[index - 1])
    if vocabulary.kind == "unigram":
        scored = list(zip(pieces[:size], vocabulary.scores, strict=False))
        return {"type": "Unigram", "unk_id": ids[vocabulary.unknown], "vocab": scored}
    numbered = {
        piece if piece and ids[piece] == index else f"[unreachable {index}]": index
        for index, piece in enumerate(pieces[:size])
    }
    if vocabulary.kind == "bpe":
        return {
            "type": "BPE",
            "unk_token": None if vocabulary.missing_bytes == "dropped" else vocabulary.unknown,
            "fuse_unk": vocabulary.missing_bytes == "fused",
            "vocab": numbered,
            "merges": vocabulary.merges,
        }
    return {
        "type": "WordPiece",
        "unk_token": vocabulary.unknown,
        "continuing_subword_prefix": vocabulary.inner_prefix,
        "max_input_chars_per_word": vocabulary.max_word_length,
        "vocab": numbered,
    }


def _normalisers(part: Json | None) -> Json:
    steps: list[Json] = []
    fields: Json = {"normalisers": steps}
    for step in _steps(part, "normalizers"):
        kind = step["type"]
        if kind == "BertNormalizer" and "normalisation" not in fields:
            fields["normalisation"] = Normalisation(
                do_lower_case=step["lowercase"],
                strip_accents=step["strip_accents"],
                tokenize_chinese_chars=step["handle_chinese_chars"],
            )
            cleaning = {} if step.get("clean_text", True) else {"clean_text": False}
            steps.append({"type": kind, **cleaning})
        elif kind == "Precompiled":
            steps += [step] if step["precompiled_charsmap"] else []
        elif kind == "Replace":
            literal, regex = step["pattern"].get("String"), step["pattern"].get("Regex", "")
            if not (literal and "\ufffd" not in literal) and not _RUN_OF_SPACES.fullmatch(regex):
                raise unsupported("the pattern of a Replace normalizer", literal or regex)
            steps.append(step)
        elif kind in (*_PLAIN_NORMALISERS, "Strip"):
            steps.append(step)
        else:
            raise unsupported("a normalizer", kind)
    return fields


def _normaliser_json(vocabulary: Vocabulary) -> Json | None:
    settings = vocabulary.normalisation
    berts = {
        "clean_text": True,
        "handle_chinese_chars": settings.tokenize_chinese_chars,
        "strip_accents": settings.strip_accents,
        "lowercase": settings.do_lower_case,
    }
    steps = [berts | s if s["type"] == "BertNormalizer" else s for s in vocabulary.normalisers]
    return _sequence("normalizers", steps)


def _splitting(part: Json | None) -> Splitting:
    steps = list(_steps(part, "pretokenizers"))
    match kinds := [step["type"] for step in steps]:
        case [kind] if kind in _RULES:
            return Splitting.model_validate({"rule": _RULES[kind]})
        case ["ByteLevel"]:
            if not steps[0].get("use_regex", True):
                raise unsupported("pre_tokenizer.use_regex", False)
            return Splitting(rule="bytes", prefix_space=steps[0]["add_prefix_space"])
        case ["Metaspace"] | ["WhitespaceSplit", "Metaspace"]:
            last = steps[-1]
            scheme = last.get("prepend_scheme", "always")
            if scheme not in ("always", "never"):
                raise unsupported("pre_tokenizer.prepend_scheme", scheme)
            if not last.get("split", True):
                raise unsupported("pre_tokenizer.split", False)
            return Splitting(
                rule="spaces" if len(steps) > 1 else "none",
                marker=last["replacement"],
                prefix_space=scheme == "always" and last.get("add_prefix_space", True),
            )
    raise unsupported("the pre_tokenizer", ", ".join(kinds) or "none")


def _splitters_json(splitting: Splitting) -> list[Json]:
    if splitting.rule == "bytes":
        flags = {"add_prefix_space": splitting.prefix_space, "trim_offsets": True}
        return [{"type": "ByteLevel", "use_regex": True, **flags}]
    steps: list[Json] = [{"type": kind} for kind, rule in _RULES.items() if rule == splitting.rule]
    if splitting.marker:
        scheme = "always" if splitting.prefix_space else "never"
        steps += [{"type": "Metaspace", "replacement": splitting.marker, "prepend_scheme": scheme}]
    return steps


def _template(part: Json | None) -> Template | None:
    # As a post-processor, ByteLevel only trims the offsets.
    steps = [step for step in _steps(part, "processors") if step["type"] != "ByteLevel"]
    match kinds := [step["type"] for step in steps]:
        case []:
            return None
        case ["BertProcessing"]:
            return Template.berts(steps[0]["cls"][0], steps[0]["sep"][0])
        case ["RobertaProcessing"]:
            return Template.robertas(steps[0]["cls"][0], steps[0]["sep"][0])
        case ["TemplateProcessing"]:
            single, single_segments = _items(steps[0], "single", "A")
            pair, segments = _items(steps[0], "pair", "AB")
            if any(single_segments) or max(segments) > 1:
                raise unsupported("a type_id of the template", max(single_segments + segments))
            return Template.model_validate(
                {"single": single, "pair": pair, "pair_segments": segments}
            )
    raise unsupported("the post_processor", ", ".join(kinds))


def _items(processor: Json, key: str, texts: str) -> tuple[list[list[str]], list[int]]:
    """Returns the pieces around the texts of one template, and the segment of each item."""
    groups: list[list[str]] = [[]]
    segments, order = [], ""
    for item in processor[key]:
        if text := item.get("Sequence"):
            groups.append([])
            segments.append(text["type_id"])
            order += text["id"]
        else:
            pieces = processor["special_tokens"][item["SpecialToken"]["id"]]["tokens"]
            groups[-1] += pieces
            segments += [item["SpecialToken"]["type_id"]] * len(pieces)
    if order != texts:
        raise unsupported(f"the order of the texts in post_processor.{key}", order)
    return groups, segments


def _template_json(template: Template, ids: Mapping[str, int]) -> Json:
    def items(groups: Sequence[list[str]]) -> list[Json]:
        named = []
        for group, text in zip(groups, [*"AB"[: len(groups) - 1], None], strict=True):
            named += [("SpecialToken", piece) for piece in group]
            named += [("Sequence", text)] if text else []
        typed = zip(named, template.segments(len(groups) - 1), strict=True)
        return [{kind: {"id": name, "type_id": segment}} for (kind, name), segment in typed]

    pieces = [piece for group in (*template.single, *template.pair) for piece in group]
    return {
        "type": "TemplateProcessing",
        "single": items(template.single),
        "pair": items(template.pair),
        "special_tokens": {p: {"id": p, "ids": [ids[p]], "tokens": [p]} for p in pieces},
    }
