"""Completes and checks the flags that choose a Beam runner."""

import contextlib
import io
import textwrap
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions

from components.base import runner_flags
from components.base.runner_flags import value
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
    if runner_flags.is_local(given):
        return [*given, f"--runner={LOCAL_RUNNER}", _NO_IMAGE]
    if runner_flags.is_portable(given):
        return [*given, *_image_flags(given)]
    if runner_flags.runner_name(given) != "dask":
        return list(given)
    if is_tfx_job:
        return beam_options([])
    # An element stands for a whole shard, and Dask would otherwise give hundreds to one worker.
    sized = value(given, "--dask_npartitions") or value(given, "--dask_partition_size")
    return [*given, f"--runner={DASK_RUNNER}", _NO_IMAGE] + ["--dask_partition_size=1"] * (
        not sized
    )


def _image_flags(given: Sequence[str]) -> list[str]:
    """Reconciles the flag that TFX takes for an image with the one that Flink and Spark read."""
    lacks_image = runner_flags.runs_in_docker(given) and not runner_flags.docker_image(given)
    if image := value(given, "--sdk_container_image"):
        return [f"--environment_config={image}"] if lacks_image else []
    # Workers that were given an image or an environment have Weft, and so have TFX.
    return [] if lacks_image or runner_flags.stages_packages(given) else [_NO_IMAGE]


def leaves_workers_open(options: Sequence[str]) -> bool:
    """Returns whether jobs run on this machine and the flags leave the number of workers open."""
    chosen = value(options, "--direct_num_workers") or value(options, "--direct_running_mode")
    return value(options, "--runner") == LOCAL_RUNNER and not chosen


def check_options(given: Sequence[str], key: Key = ()) -> None:
    """Raises `InputError` for an unknown flag or a bad value. Beam would ignore it, or exit."""
    if not given:
        return
    printed = io.StringIO()
    try:
        with contextlib.redirect_stderr(printed):
            runner = value(beam_options(given), "--runner")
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
