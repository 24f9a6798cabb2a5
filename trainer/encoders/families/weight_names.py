"""Maps a family's variable names between Weft and `transformers`."""

import re
from collections.abc import Collection, Mapping

from trainer.checkpoint.names import Renamed, rename


class WeightNames:
    """One family's names. `#` stands for a block's number.

    Args:
        prefix: What `transformers` puts before the encoder's names in a model with a head.
        layers: The name in `transformers` of each of Weft's layers or single variables. Layers
            that have the same name there are one matrix, joined in this order.
        in_classifier: The layers that have another name in a sequence classifier.
        tied: The names under which `transformers` may store a second copy of a variable.
        answer_head: The name of the head in a model that answers questions.
    """

    def __init__(
        self,
        prefix: str,
        layers: Mapping[str, str],
        in_classifier: Mapping[str, str] | None = None,
        tied: Mapping[str, str] | None = None,
        answer_head: str = "qa_outputs",
    ) -> None:
        self.prefix, self.tied = prefix, dict(tied or {})
        self._usual, self._in_classifier = _variables(layers), _variables(in_classifier or {})
        self._ours: dict[str, list[str]] = {}
        for ours, theirs in [*self._usual.items(), *self._in_classifier.items()]:
            self._ours.setdefault(theirs.removeprefix(prefix), []).append(ours)
        heads = {"tag": "classifier", "answer": answer_head}
        self._token_heads = {kind: _variables({"head": name}) for kind, name in heads.items()}
        for variables in self._token_heads.values():
            self._ours |= {theirs: [ours] for ours, theirs in variables.items()}

    def knows(self, stored: str) -> bool:
        return self.ours(stored) != [Renamed(stored)]

    def ours(self, stored: str) -> list[Renamed]:
        """Returns Weft's names for the equal parts of a stored variable; an unknown name stays."""
        name = re.sub(r"Norm\.beta$", "Norm.bias", re.sub(r"Norm\.gamma$", "Norm.weight", stored))
        name = name.removeprefix(self.prefix)
        key = re.sub(r"\d+", "#", name, count=1)
        parts = (rename(name, {key: ours}) for ours in self._ours.get(key, []))
        return [part for part in parts if part] or [Renamed(stored)]

    def theirs(
        self, name: str, is_classifier: bool = False, token_head: str | None = None
    ) -> Renamed | None:
        """Returns the name in `transformers` of a Weft variable, or None if it has none."""
        if token_head:
            return rename(name, self._usual | self._token_heads[token_head])
        return rename(name, self._usual | self._in_classifier if is_classifier else self._usual)

    def place(self, name: str) -> int:
        """Returns a sort key that orders the parts of a joined matrix."""
        key = re.sub(r"\d+", "#", name, count=1)
        return list(self._usual).index(key) if key in self._usual else -1

    def superseded(self, stored: Collection[str]) -> set[str]:
        """Returns the stored variables that a classifier has but does not read."""
        usual = (self._usual[ours] for ours, own in self._in_classifier.items() if own in stored)
        return set(usual).intersection(stored)


def _variables(layers: Mapping[str, str]) -> dict[str, str]:
    found = {}
    for ours, theirs in layers.items():
        if theirs.endswith((".weight", ".bias")):
            found[ours] = theirs
        else:
            weight, bias = ("gamma", "beta") if ours.endswith("norm") else ("kernel", "bias")
            found |= {f"{ours}/{weight}": f"{theirs}.weight", f"{ours}/{bias}": f"{theirs}.bias"}
    return found
