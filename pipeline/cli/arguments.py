"""Arguments that several commands take."""

from typing import Annotated

import typer

SpecPath = Annotated[str, typer.Argument(metavar="SPEC", help="The spec's YAML file.")]
OptionalSpec = Annotated[
    str | None, typer.Argument(metavar="[SPEC]", help="By default the only spec in this folder.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Overrides a key, as in train.epochs=1."),
]
WorkdirOption = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="The work folder. By default .weft/NAME beside the spec."),
]

TAKES_BEAM_FLAGS = {"ignore_unknown_options": True}
ModelPath = Annotated[
    str, typer.Argument(metavar="MODEL", help="A version's folder, or the folder above it.")
]
DataPath = Annotated[
    str,
    typer.Argument(metavar="FILE", help="A table, a text file, a folder or a glob."),
]
BeamFlags = Annotated[
    list[str] | None,
    typer.Argument(metavar="[BEAM FLAGS]", help="Such as --direct_num_workers=4 or --runner=NAME."),
]
Encoding = Annotated[str | None, typer.Option(help="By default the training files' encoding.")]
FileSettings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="data.KEY=VALUE", help="How to read FILE, as in data.sheet=May."),
]

VersionsPath = Annotated[str, typer.Argument(metavar="DIR", help="The folder that was pushed to.")]
Engine = Annotated[
    str, typer.Option(metavar="NAME", help="What runs the model: tensorflow or onnx.")
]
