"""Frees the space that earlier runs take in a work folder."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from rich import filesize

from pipeline.local import checksums
from pipeline.local.workdir import DATAFRAMES, VECTORS, Workdir
from schemas.artifacts.index import VECTOR_CACHE
from schemas.artifacts.tuning import SEARCHES
from schemas.errors import InputError, Problem, counted
from schemas.sections.base import is_uri
from schemas.spec.file import SpecFile

_SCRATCH = ".system"
"""TFX creates a scratch folder of this name inside each step's folder."""


def clean_work_folder(file: SpecFile, workdir: str | None, everything: bool, dry_run: bool) -> None:
    """Deletes the outputs of earlier runs, and prints how much that freed.

    Args:
        file: The spec.
        workdir: The work folder, if it is not the spec's default one.
        everything: Whether the last run's outputs, checkpoints and stored DataFrames go too.
        dry_run: Whether to only list what would be deleted.
    """
    checked, problems = file.validate()
    if problems or not checked:
        raise InputError(*problems)
    work = Workdir.choose(workdir, file.folder, checked.name)
    root = work.steps(checked.runtime.pipeline_root)
    if is_uri(root):
        message = "is not on this machine. Use the object store's lifecycle rules to free it."
        raise InputError(file.locate(Problem(message, key=("runtime", "pipeline_root"))))
    if not os.path.isdir(work.path):
        print(f"There is no work folder {work.path}, so there is nothing to free.")
        return
    with work.entered():
        pushed = Path(checked.push.to).resolve()
        folders = [own for own in _unused(Path(root), everything) if not _overlap(own, pushed)]
        # A version's lineage names the DataFrames that it was trained on, so they stay longer.
        lasting = [Path(work.path, name) for name in (DATAFRAMES, VECTORS)]
        folders += filter(Path.is_dir, lasting * everything)
        sizes = [sum(path.lstat().st_size for path in own.rglob("*")) for own in folders]
        for folder, size in zip(folders, sizes, strict=True):
            if dry_run and size:
                print(f"{filesize.decimal(size):>10}  {folder}")
            elif not dry_run:
                # The checksums go first, so that a half-deleted folder is never reused.
                checksums.checksum_file(folder).unlink(missing_ok=True)
                shutil.rmtree(folder)
    amount = f"{filesize.decimal(sum(sizes))} in {counted(sum(map(bool, sizes)), 'folder')}"
    print(f"Would free {amount}." if dry_run else f"Freed {amount}.")


def _unused(root: Path, everything: bool) -> Iterator[Path]:
    """Yields the folders to delete: of the outputs `root/step/name/*`, all but the last used."""
    for step in sorted(scratch.parent for scratch in root.glob(f"*/{_SCRATCH}")):
        yield from (own for own in (step / _SCRATCH).glob("*/*") if own.is_dir())
        for output in step.iterdir() if step.name != "Report" else ():
            folders = sorted(own for own in output.glob("*/") if own.name.isdecimal())
            finished = [
                own for own in folders if checksums.checksum_file(own).exists() and not everything
            ]
            last = max(
                finished,
                key=lambda own: checksums.checksum_file(own).stat().st_mtime_ns,
                default=None,
            )
            yield from (own for own in folders if own != last)
    # The version in service holds the vectors that the next run is likely to need.
    yield from sorted(root.glob(f"{VECTOR_CACHE}/*/"))
    if everything:
        saves = root.glob("checkpoints/*/*/progress.json")
        yield from sorted({path.parent.parent for path in saves})
        yield from sorted(root.glob(f"{SEARCHES}/*/"))


def _overlap(folder: Path, pushed: Path) -> bool:
    return folder.resolve().is_relative_to(pushed) or pushed.is_relative_to(folder.resolve())
