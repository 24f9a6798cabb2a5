"""Reads `model.vocabulary_subset`: the word pieces that an encoder keeps."""

from schemas.errors import InputError, Problem, listing, quote
from trainer.io import storage
from trainer.tokenizers.vocabulary import Vocabulary

KEY = ("model", "vocabulary_subset")
_FAULTS_SHOWN = 5


def read_rows(path: str, vocabulary: Vocabulary) -> list[int]:
    """Returns the id in `vocabulary` of each piece that the file lists, in the file's order.

    Raises:
        InputError: If a piece is unknown or repeated, a special token is missing, or BPE
            could not build a piece from the others.
    """
    # If the vocabulary repeats a piece, its last id is used, as in the tokenizer.
    ids = {piece: index for index, piece in enumerate(vocabulary.pieces)}
    lines: dict[str, int] = {}
    problems = []
    for number, piece in enumerate(_read_lines(path), 1):
        if not piece:
            continue
        if piece in lines:
            message = f"{quote(piece)} is on line {lines[piece]} too. Remove one of them."
            problems.append(Problem(message, path, number, KEY))
        elif piece not in ids:
            remedy = f"Write {quote(piece.lower())}" if piece.lower() in ids else "Remove it"
            message = f"{quote(piece)} is not in the encoder's vocabulary. {remedy}."
            problems.append(Problem(message, path, number, KEY))
        lines.setdefault(piece, number)
    if (more := len(problems) - _FAULTS_SHOWN) > 0:
        message = f"{more:,} more of its lines are repeated or unknown."
        problems[_FAULTS_SHOWN:] = [Problem(message, path, key=KEY)]
    if missing := [token for token in vocabulary.needed if token not in lines]:
        message = f"lacks {listing(missing)}, which every input needs. Add a line for each."
        problems.append(Problem(message, path, key=KEY))
    if problems := problems or _unbuildable(vocabulary, lines, path)[:_FAULTS_SHOWN]:
        raise InputError(*problems)
    return [ids[piece] for piece in lines]


def _unbuildable(vocabulary: Vocabulary, lines: dict[str, int], path: str) -> list[Problem]:
    """Returns a problem for each listed piece that BPE merges from pieces that are not listed."""
    lacking: dict[str, list[str]] = {}
    for merge in vocabulary.merges:
        if (piece := merge.replace(" ", "")) in lines and lacking.get(piece) != []:
            lacking[piece] = [part for part in dict.fromkeys(merge.split(" ")) if part not in lines]
    return [
        Problem(
            f"{quote(piece)} is merged from {listing(map(quote, parts))}. Add a line for each.",
            path,
            lines[piece],
            KEY,
        )
        for piece, parts in lacking.items()
        if parts
    ]


def _read_lines(path: str) -> list[str]:
    try:
        # Split as bytes, because text would also split at pieces such as U+2028.
        lines = storage.read_bytes(path).splitlines()
    except OSError as error:
        message = f"{path}: {error.strerror or error}. Name a file of word pieces, one a line."
        raise InputError(Problem(message, key=KEY)) from None
    texts = []
    for number, line in enumerate(lines, 1):
        try:
            texts.append(line.decode("utf-8-sig").strip())
        except UnicodeDecodeError:
            message = "is not UTF-8. Save the file as UTF-8."
            raise InputError(Problem(message, path, number, KEY)) from None
    return texts
