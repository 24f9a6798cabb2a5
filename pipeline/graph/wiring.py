"""Connects steps by the names of their inputs and outputs."""

from collections.abc import Mapping
from typing import Any


class Graph:
    """The steps so far, and their outputs by name."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.channels: dict[str, Any] = {}

    def add(self, node: Any, **renamed: str) -> None:
        self.nodes.append(node)
        self.channels |= {renamed.get(name, name): out for name, out in node.outputs.items()}

    def connect(
        self, step: Any, config: Any, reads: Mapping[str, str] | None = None, **renamed: str
    ) -> None:
        """Adds one of Weft's steps. An input reads the output of its name, or that in `reads`."""
        sources = {name: (reads or {}).get(name, name) for name in step.SPEC_CLASS.INPUTS}
        inputs = {name: self.channels[own] for name, own in sources.items() if own in self.channels}
        self.add(step(config, **inputs), **renamed)
