"""Arguments that several commands take."""

from typing import Annotated

import typer

SpecPath = Annotated[str, typer.Argument(metavar="SPEC", help="The spec's YAML file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Overrides a key, as in train.epochs=1."),
]
WorkdirOption = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="The work folder. By default .weft/NAME beside the spec."),
]
