"""Connects steps by the names of their inputs and outputs."""

from collections.abc import Collection, Mapping
from typing import Any


class Graph:
    """The steps that have been added so far, and their outputs by name."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.channels: dict[str, Any] = {}

    def add(self, node: Any, **renamed: str) -> None:
        """Adds a component. `renamed` maps its outputs to the names that later steps use."""
        self.nodes.append(node)
        self.channels |= {renamed.get(name, name): out for name, out in node.outputs.items()}

    def keep_steps_for(self, names: Collection[str]) -> None:
        """Drops all outputs but those named, and the steps that these do not depend on."""
        self.channels = {name: own for name, own in self.channels.items() if name in names}
        needed = {channel.producer_component_id for channel in self.channels.values()}
        for node in reversed(self.nodes):
            if node.id in needed:
                needed.update(channel.producer_component_id for channel in node.inputs.values())
        self.nodes = [node for node in self.nodes if node.id in needed]

    def connect(
        self, step: Any, config: Any, reads: Mapping[str, str] | None = None, **renamed: str
    ) -> None:
        """Adds one of Weft's steps, and connects each input to the output of the same name.

        Args:
            step: The step's class.
            config: Its configuration.
            reads: For an input that reads an output of another name, that name.
            **renamed: For an output that later steps know by another name, that name.
        """
        sources = {name: (reads or {}).get(name, name) for name in step.SPEC_CLASS.INPUTS}
        inputs = {name: self.channels[own] for name, own in sources.items() if own in self.channels}
        self.add(step(config, **inputs), **renamed)
