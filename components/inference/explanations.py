"""Asks an export how much each token of a row mattered."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from schemas.errors import InputError, Problem

if TYPE_CHECKING:
    from schemas.artifacts.manifests import ExportManifest
    from trainer.io.exported import Exported

Method = Literal["gradient", "gradient_x_input", "integrated"]
_SOURCES = {
    "gradient": ("explain", "saliency"),
    "gradient_x_input": ("explain", "gradient_x_input"),
    "integrated": ("explain_integrated", "saliency"),
}


class Token(BaseModel):
    role: str
    text: str
    start: int
    end: int
    saliency: float


class Explanation(BaseModel):
    explained: str
    value: float
    baseline: float | None = None
    """For integrated gradients: the value without the tokens. Their saliencies make up the rest."""
    tokens: list[Token]

    @property
    def roles(self) -> list[str]:
        return list(dict.fromkeys(token.role for token in self.tokens))

    @property
    def visible_tokens(self) -> list[Token]:
        """The tokens, with those summed that have no character of their own.

        One character may give several tokens, as an emoji does, and a space may be one by itself.
        """
        merged: list[Token] = []
        for token in self.tokens:
            last = merged[-1] if merged and merged[-1].role == token.role else None
            if last and last.start == last.end:
                merged[-1] = token.model_copy(update={"saliency": last.saliency + token.saliency})
            elif last and token.start < token.end <= last.end:
                merged[-1] = last.model_copy(update={"saliency": last.saliency + token.saliency})
            else:
                merged.append(token)
        return [token for token in merged if token.start < token.end]

    def parts(self, role: str, text: str) -> list[tuple[str, float]]:
        """Splits a role's text, or a prefix of it, into spans with a saliency from -1 to 1."""
        tokens = self.visible_tokens
        peak = max((abs(token.saliency) for token in tokens), default=0) or 1
        parts, done = [], 0
        for token in (token for token in tokens if token.role == role):
            # A byte-level token may start within the last character of the one before.
            start = max(token.start, done)
            parts += [(text[done:start], 0.0), (text[start : token.end], token.saliency / peak)]
            done = max(token.end, done)
        return [part for part in [*parts, (text[done:], 0.0)] if part[0]]


def check_explains(folder: str, manifest: "ExportManifest") -> None:
    """Raises `InputError` if the export was made without explanations."""
    if not manifest.explains:
        message = (
            f"this {manifest.task.type} model has no `explain` signature. It needs a task that "
            "reads texts with a trained encoder, and model.explain left on."
        )
        raise InputError(Problem(message, folder))


def explain(
    export: "Exported", rows: Sequence[Mapping[str, Any]], method: Method
) -> Iterator[Explanation]:
    """Yields an explanation for each row, whose values are given by role."""
    signature, output = _SOURCES[method]
    columns = {role.name: [row[role.name] for row in rows] for role in export.manifest.inputs}
    answers = export.answer(columns, signature)
    for index, row in enumerate(rows):
        own = {name: values[index] for name, values in answers.items()}
        places = zip(
            own["roles"][: own["tokens"]], own["starts"], own["ends"], own[output], strict=False
        )
        tokens = [
            Token(
                role=role, text=row[role.decode()][start:end], start=start, end=end, saliency=str(x)
            )
            for role, start, end, x in places
        ]
        # Going through text keeps only the digits that a float32 has.
        values = {name: str(own[name]) for name in ("value", "baseline") if name in own}
        yield Explanation(explained=own["explained"], tokens=tokens, **values)
