"""The words that `weft search` marks, and the part of a passage that it shows."""

from components.inference import highlights
from pipeline.cli.search import _highlighted


def shown(query, passage, length=60, stemming="english"):
    [found] = highlights.matches(query, [passage], stemming)
    span = highlights.excerpt(passage, found, length)
    return _highlighted(passage, span, [own[:2] for own in found], has_colour=False).plain


def test_the_sentence_with_the_most_terms_is_shown():
    passage = (
        "A key is a key. " + "Nothing here. " * 9 + "Rotating the\nKeys is easy. " + "More. " * 20
    )
    assert shown("how do I rotate a key?", passage, 30) == "… *Rotating* the *Keys* is easy. …"
    assert shown("zebra", passage, 16) == "A key is a key. …"


def test_neighbouring_characters_are_marked_as_one():
    assert shown("电波塔", "这是电波塔。", stemming="prefix") == "这是*电波塔*。"


def test_a_document_cannot_command_the_terminal():
    assert shown("cat", "\x1b[2J [red]cat") == "\\u001b[2J [red]*cat*"
