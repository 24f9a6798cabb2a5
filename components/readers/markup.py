"""Extracts the text that a reader of an HTML or Markdown document sees."""

import codecs
import functools
import re
from typing import Any

import lxml.etree
import lxml.html
from lxml.html import defs

from schemas.sections.data import FileLayout

_UNSEEN = ("script", "style", "template", "noscript", "svg")
_BLOCKS = {
    *defs.block_tags,
    *("article", "aside", "br", "figcaption", "figure", "footer", "header", "main", "nav"),
    *("section", "summary", "title"),
} - {"del", "ins"}
_DECLARED = re.compile(rb"""(?i)<(?:meta[^>]+charset|\?xml[^>]+encoding)\s*=\s*["']?([\w-]+)""")
_FRONT_MATTER = re.compile(r"(?s)\A(---|\+\+\+)\n(\s*[\w-]+\s*[:=].*?)\n\1(\n|\Z)")
_BREAK = "\u2029"


def declared_layout(content: bytes, layout: FileLayout) -> FileLayout:
    """Returns the layout with the encoding that an HTML file declares, if it declares one."""
    found = _DECLARED.search(content[:2048])
    if not found or content.startswith(codecs.BOM_UTF8):
        return layout
    try:
        encoding = FileLayout(encoding=found[1].decode()).encoding
    except ValueError:
        raise ValueError(f"declares the unknown encoding {found[1].decode()}. Fix it.") from None
    # Browsers read these two as cp1252, and pages rely on it.
    return FileLayout(encoding="cp1252" if encoding in ("iso8859-1", "ascii") else encoding)


def html_text(html: str) -> str:
    """Returns the title and the visible text, with a line for each paragraph, heading or cell."""
    parser = lxml.html.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    root = lxml.etree.fromstring(html.encode(), parser) if html.strip() else None
    if any(error.level_name == "FATAL" for error in parser.error_log):
        raise ValueError("is nested too deeply to be read whole. Simplify it, or save it as text.")
    if root is None:
        return ""
    lxml.etree.strip_elements(root, *_UNSEEN, with_tail=False)
    parts = []
    for event, element in lxml.etree.iterwalk(root, ("start", "end")):
        parts += [_BREAK] * (element.tag in _BLOCKS)
        parts.append((element.text if event == "start" else element.tail) or "")
    lines = [line for part in "".join(parts).split(_BREAK) if (line := " ".join(part.split()))]
    # A page's first heading often repeats its title.
    return "\n".join(lines[1:] if lines[1:2] == lines[:1] else lines)


def markdown_text(markdown: str) -> str:
    """Returns the rendered text. Of the front matter, only the title is kept."""
    title = ""
    if front := _FRONT_MATTER.match(markdown):
        named = re.search(r"""(?m)^title\s*[:=]\s*["']?(.*?)["']?\s*$""", front[2])
        title, markdown = f"# {named[1]}\n\n" if named else "", markdown[front.end() :]
    return html_text(_renderer().render(title + markdown))


@functools.cache
def _renderer() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable(["table", "strikethrough"])
