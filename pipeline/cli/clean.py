"""`weft clean`, which frees the space that earlier runs take."""

from typing import Annotated

import typer

from pipeline.cli.arguments import Overrides, SpecPath, WorkdirOption


def clean(
    spec: SpecPath,
    workdir: WorkdirOption = None,
    overrides: Overrides = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Also delete the last run's outputs and checkpoints.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list what would be deleted.")
    ] = False,
) -> None:
    """Delete the outputs of earlier runs. Pushed versions, reports and logs stay."""
    from pipeline.local.cleaning import clean_work_folder
    from schemas.spec.file import SpecFile

    clean_work_folder(SpecFile(spec, overrides or ()), workdir, everything, dry_run)
