"""Completes and checks the flags that choose a Beam runner."""

import contextlib
import io
import textwrap
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from schemas.errors import InputError, Key, Problem, suggestion

# The DirectRunner's own engine. Under the name "DirectRunner", Beam first downloads Prism.
LOCAL_RUNNER = "FnApiRunner"
DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"
# Unless an image is named, TFX packs itself into an sdist before each job, for remote workers.
_NO_IMAGE = "--sdk_container_image=unused"


def beam_options(given: Sequence[str], is_tfx_job: bool = False) -> list[str]:
    """Completes a user's Beam flags. If they name no runner, jobs run on this machine.

    If they name Dask, TFX's own jobs still run here, because they use features that it lacks.
    """
    runner = _value(given, "--runner").lower().rpartition(".")[2].removesuffix("runner")
    if runner in ("", "direct", "fnapi"):
        return [*given, f"--runner={LOCAL_RUNNER}", _NO_IMAGE]
    if runner != "dask":
        return list(given)
    if is_tfx_job:
        return beam_options([])
    # An element stands for a whole shard, and Dask would otherwise give hundreds to one worker.
    sized = _value(given, "--dask_npartitions") or _value(given, "--dask_partition_size")
    return [*given, f"--runner={DASK_RUNNER}", _NO_IMAGE] + ["--dask_partition_size=1"] * (
        not sized
    )


def leaves_workers_open(options: Sequence[str]) -> bool:
    """Returns whether jobs run on this machine and the flags leave the number of workers open."""
    chosen = _value(options, "--direct_num_workers") or _value(options, "--direct_running_mode")
    return _value(options, "--runner") == LOCAL_RUNNER and not chosen


def check_options(given: Sequence[str], key: Key = ()) -> None:
    """Raises `InputError` for an unknown flag or a bad value. Beam would ignore it, or exit."""
    if not given:
        return
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            runner = _value(beam_options(given), "--runner")
            beam.runners.create_runner(runner)
            known = PipelineOptions(beam_options(given)).get_all_options()
    except (SystemExit, ValueError, ImportError) as error:
        reason = printed.getvalue().rpartition("error: ")[2] if printed.getvalue() else str(error)
        message = f"Beam refuses its flags: {textwrap.shorten(reason, 300)}"
        raise InputError(Problem(message, key=key)) from None
    names, flags = [option.partition("=")[0] for option in given], [f"--{name}" for name in known]
    # Another runner may have flags that are not known here.
    for name in names if runner == LOCAL_RUNNER else ():
        if name not in flags and f"{name}s" not in flags:
            raise InputError(Problem(f"unknown flag {name}.{suggestion(name, flags)}", key=key))


def _value(options: Sequence[str], flag: str) -> str:
    """Returns a flag's value. If it is given twice the last one counts, as it does for Beam."""
    return dict(option.partition("=")[::2] for option in options).get(flag, "")
