"""`weft explain`, which shows how much each token mattered to a model's answer."""

import json
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any

import typer
from rich.text import Text

from components.inference.explanations import Explanation, Method
from pipeline.cli.arguments import DataPath, Encoding, FileSettings, ModelPath
from pipeline.cli.models import find_model
from pipeline.local import logs
from pipeline.local.terminal import console
from pipeline.scaffold.file_options import advising_options, file_settings

_FOR, _AGAINST = (70, 190, 110), (240, 100, 90)
_FAINTEST = 0.1
_NAMED_TOKENS = 3


def explain(
    model: ModelPath,
    file: DataPath,
    method: Annotated[
        Method, typer.Option(help="`integrated` is the most faithful, and 30 times as slow.")
    ] = "gradient",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    encoding: Encoding = None,
    overrides: FileSettings = None,
) -> None:
    """Show how much each token of each row mattered to the answer."""
    given = file_settings(overrides)
    with advising_options(), logs.redirected(os.devnull) as (stdout, stderr):
        from components.base.task_source import load_export
        from components.inference import bulk, explanations, predictions

        folder, manifest = find_model(model, stderr)
        explanations.check_explains(folder, manifest)
        tables = predictions.open_inputs(
            file, manifest, manifest.layout.in_encoding(encoding), given
        )
        texts, out = [role.name for role in manifest.inputs if role.is_text], console(stdout)
        for number, row in bulk.numbered_rows(tables):
            [found] = explanations.explain(load_export(folder), [row], method)
            ids = predictions.ids_of(manifest, number, row)
            if as_json:
                line = json.dumps(ids | found.model_dump(exclude_none=True), ensure_ascii=False)
                stdout.buffer.write(f"{line}\n".encode())
            else:
                out.print(drawn(ids["id"], found, {role: row[role] for role in texts}))


def drawn(name: str, explanation: Explanation, texts: Mapping[str, Any]) -> Text:
    """Returns the texts coloured by saliency. It also lists the strongest tokens in plain text."""
    title = f"{name}  {explanation.explained} {explanation.value:.4g}"
    if explanation.baseline is not None:
        title += f", from {explanation.baseline:.4g} without the tokens"
    lines = [Text(_harmless(title), "bold")]
    for role, text in texts.items():
        parts = [(_harmless(part), _style(x)) for part, x in explanation.parts(role, text)]
        lines.append(Text.assemble("  ", (f"{role}: " * (len(texts) > 1), "dim"), *parts))
    for sign, word in ((1, "raise"), (-1, "lower")):
        ranked = sorted(explanation.visible_tokens, key=lambda token: -sign * token.saliency)
        strong = [token for token in ranked[:_NAMED_TOKENS] if sign * token.saliency > 0]
        named = ", ".join(f"{_harmless(token.text)} {token.saliency:+.2g}" for token in strong)
        lines += [Text.assemble("  ", (word, _style(sign)), (f" {named}", "dim"))] * bool(named)
    return Text("\n").join([*lines, Text()])


def _style(strength: float) -> str:
    if abs(strength) < _FAINTEST:
        return ""
    full = _FOR if strength > 0 else _AGAINST
    mixed = (round(255 + (part - 255) * abs(strength)) for part in full)
    return f"black on rgb({','.join(map(str, mixed))})"


def _harmless(text: str) -> str:
    """Blanks out control characters, which could move the cursor or rewrite the screen."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", " ", text)
