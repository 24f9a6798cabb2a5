"""Parses a cell of entities: a tag for each word, or spans of characters."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from components.readers import label_cells, lists
from components.readers.spans.offsets import Written
from components.readers.values import as_text
from schemas.errors import counted, listing, quote
from schemas.sections.data import FileLayout
from schemas.spans import Annotation, Span, spans_of_tags
from trainer.tokenizers.word_bounds import needs_space

_KEYS = {
    "start": ("start", "start_offset", "startOffset", "start_char", "begin"),
    "end": ("end", "end_offset", "endOffset", "end_char"),
    "label": ("label", "labels", "type", "tag", "entity_group", "entity"),
}
_FORMS = 'Give it a tag for each word, or spans such as [[0, 3, "person"]].'


def items(cell: Any) -> list[Any]:
    """Returns the tags or the spans in a cell.

    Raises:
        ValueError: If it holds neither. The message is worded to follow the column's name.
    """
    cell = lists.parse_literal(cell)
    if isinstance(cell, dict):
        # spaCy's training data have {"entities": [...]}, and its span groups any one name.
        groups = [cell["entities"]] if "entities" in cell else list(cell.values()) or [[]]
        cell = groups[0] if len(groups) == 1 and isinstance(groups[0], list) else [cell]
    if isinstance(cell, list):
        return cell
    if (text := as_text(cell).strip())[:1] in ("[", "{"):
        raise ValueError(f"is {quote(text)}, which is not valid JSON. {_FORMS}")
    return text.split()


def are_spans(found: Sequence[Any]) -> bool:
    """Returns whether the `items` of a cell are spans, and not tags."""
    return any(isinstance(own, list | tuple | dict) for own in found)


def written(item: Any) -> list[Written]:
    """Reads a span of spaCy, Prodigy, doccano or Label Studio, once for each of its labels."""
    text = None
    if isinstance(item, dict):
        item = item["value"] if isinstance(item.get("value"), dict) else item
        found = [next((item[key] for key in keys if key in item), None) for keys in _KEYS.values()]
        if None in found:
            raise ValueError(
                f"holds an object with {listing(item)}. It needs start, end and label."
            )
        item, text = found, item.get("text")
    if not isinstance(item, list | tuple) or len(item) < 3:
        raise ValueError(f"holds {quote(item)} among its spans. {_FORMS}")
    start, end, labels = offset(item[0]), offset(item[1]), item[2]
    return [
        Written(start, end, as_text(label), text if isinstance(text, str) else None)
        for label in (labels if isinstance(labels, list) else [labels])
    ]


def offset(cell: Any) -> int:
    """Returns a whole number, which a spreadsheet may have written as `12.0`."""
    if not (found := re.fullmatch(r"(-?\d{1,12})([.,]0+)?", as_text(cell).strip())):
        raise ValueError(f"has the offset {quote(cell)}. Write a whole number of characters.")
    return int(found[1])


def joined(words: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """Returns the words as running text, and the start and the end of each in it."""
    parts: list[str] = []
    offsets, size = [], 0
    for word in map(str.strip, words):
        if word and parts and needs_space(parts[-1], word):
            parts.append(" ")
            size += 1
        offsets.append((size, size + len(word)))
        parts += [word] * bool(word)
        size += len(word)
    return "".join(parts), offsets


def of_tags(
    offsets: Sequence[tuple[int, int]], tags: Sequence[str], name: Callable[[str], str]
) -> Annotation:
    """Returns the entities that `tags` spell for the words at `offsets`. `name` reads a label."""
    if len(tags) != len(offsets):
        sizes = f"{counted(len(tags), 'tag')} for {counted(len(offsets), 'word')}"
        raise ValueError(f"has {sizes}. {_FORMS}")
    kept = [(own, tag) for own, tag in zip(offsets, tags, strict=True) if own[0] < own[1]]
    words = [own for own, _ in kept]
    spans = [
        Span(words[first][0], words[limit - 1][1], name(label))
        for first, limit, label in spans_of_tags(tag for _, tag in kept)
    ]
    return Annotation([span for span in spans if span.label], words)


def tag_text(tag: Any, names: Sequence[str] | None, layout: FileLayout) -> str:
    """Returns a tag, by its name if it is a number."""
    text = as_text(label_cells.class_name(tag, names, layout) if names else tag).strip()
    if not text:
        raise ValueError("has an empty tag. Write O for a word outside any entity.")
    if re.fullmatch(r"-?\d+(\.0)?", text):
        raise ValueError(
            f"has the tag {quote(text)}, which is a number. Write the letter O for no entity, or "
            "name the numbers from 0 on in data.label_names, such as [O, B-PER, I-PER]."
        )
    return text
