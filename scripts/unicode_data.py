"""Prints trainer/tokenizers/unicode_data.py, by asking `tokenizers` about each character.

The library's parts follow different releases of Unicode, and Python follows yet another. Asking
takes about a minute, so the answers are kept in the repository.
"""

import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable

import regex
from tokenizers import normalizers, pre_tokenizers

CHARACTERS = [chr(point) for point in range(sys.maxunicode + 1) if not 0xD800 <= point < 0xE000]
HEADER = '"""Unicode as the `tokenizers` library knows it. scripts/unicode_data.py writes this."""'


def changes(normaliser: normalizers.Normalizer) -> dict[str, str]:
    results = zip(CHARACTERS, map(normaliser.normalize_str, CHARACTERS), strict=True)
    return {character: result for character, result in results if result != character}


def bert(**step: bool) -> dict[str, str]:
    off = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return changes(normalizers.BertNormalizer(**off | step))


def split_into(count: int, splitter: pre_tokenizers.PreTokenizer, pattern: str) -> set[str]:
    """Returns the characters with which `pattern` is split into `count` words."""
    return where(lambda c: len(splitter.pre_tokenize_str(pattern.format(c))) == count)


def where(test: Callable[[str], object]) -> set[str]:
    return set(filter(test, CHARACTERS))


def ranges(characters: Iterable[str]) -> list[str]:
    points = set(map(ord, characters))
    firsts = sorted(point for point in points if point - 1 not in points)
    lasts = sorted(point for point in points if point + 1 not in points)
    return [f"{a:X}-{b:X}" if b > a else f"{a:X}" for a, b in zip(firsts, lasts, strict=True)]


def tables() -> dict[str, list[str]]:
    canonical, compatible = changes(normalizers.NFD()), changes(normalizers.NFKD())
    # Decompositions never change, so Python's serve for the characters that the library knows.
    assert all(unicodedata.normalize("NFD", c) == parts for c, parts in canonical.items())
    decompose = normalizers.NFD().normalize_str
    # U+0345 has the highest combining class, so every other combining character moves before it.
    following = where(lambda c: decompose(f"a\u0345{c}")[1] != "\u0345") | {"\u0345"}
    following |= {part for parts in canonical.values() for part in parts[1:]}
    following |= {c for c, parts in compatible.items() if parts[0] in following}
    by_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False)
    stripped = bert(strip_accents=True)

    def grapheme(*kinds: str) -> set[str]:
        return where(regex.compile("|".join(rf"\p{{GCB={kind}}}" for kind in kinds)).match)

    classes = {
        "SPACE": split_into(2, pre_tokenizers.WhitespaceSplit(), "a{}a"),
        "CONTROL": {c for c, result in bert(clean_text=True).items() if not result},
        "CHINESE": set(bert(handle_chinese_chars=True)),
        "PUNCTUATION": split_into(3, pre_tokenizers.BertPreTokenizer(), "a{}a"),
        "LETTER": split_into(1, by_bytes, "a{}a"),
        "NUMBER": split_into(1, by_bytes, "1{}1"),
        "WORD": split_into(1, pre_tokenizers.Whitespace(), "a{}a"),
        "NONSPACING": {c for c, result in stripped.items() if not result and c not in canonical},
        "MARK": set(changes(normalizers.StripAccents())),
        "DECOMPOSES": set(canonical),
        "DECOMPOSES_COMPATIBLY": set(compatible),
        "COMPOSES_FORWARD": {parts[0] for parts in canonical.values()},
        "COMPOSES_BACKWARD": following,
        "GRAPHEME_EXTEND": grapheme("Extend", "ZWJ", "SpacingMark"),
        "GRAPHEME_PREPEND": grapheme("Prepend"),
        "GRAPHEME_CONTROL": grapheme("Control", "CR", "LF"),
    }
    lowered = changes(normalizers.Lowercase()).items()
    return {name: ranges(members) for name, members in classes.items()} | {
        "LOWER_CASE": [":".join(f"{ord(c):X}" for c in upper + lower) for upper, lower in lowered]
    }


if __name__ == "__main__":
    print(HEADER, end="\n\n")
    for name, items in tables().items():
        lines = textwrap.fill(" ".join(items), 100, break_on_hyphens=False)
        print(f'{name} = """\n{lines}\n"""')
