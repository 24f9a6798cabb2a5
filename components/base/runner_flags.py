"""Reads from Beam's flags which runner they choose, and where its workers are. It needs no Beam."""

import ipaddress
import os
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

_LOCAL = ("", "direct", "fnapi")
_PORTABLE = {
    "flink": "--flink_master",
    "spark": "--spark_master_url",
    "portable": "--job_endpoint",
    "prism": "--job_endpoint",
}
"""The runners whose workers Beam's `--environment_*` flags describe, and their address's flag."""
_ON_THIS_MACHINE = re.compile(r"|\[auto\]|\[local\]|local(\[.+\])?|embed")
_PACKAGE_FLAGS = ("--setup_file", "--extra_package", "--extra_packages", "--requirements_file")


def value(options: Sequence[str], flag: str) -> str:
    """Returns a flag's value. If it is given twice the last one counts, as it does for Beam."""
    return dict(option.partition("=")[::2] for option in options).get(flag, "")


def runner_name(options: Sequence[str]) -> str:
    """Returns the runner's short name in lower case, such as `flink`."""
    return value(options, "--runner").lower().rpartition(".")[2].removesuffix("runner")


def is_local(options: Sequence[str]) -> bool:
    """Returns whether the flags choose Beam's own local runner, or none."""
    return runner_name(options) in _LOCAL


def is_portable(options: Sequence[str]) -> bool:
    return runner_name(options) in _PORTABLE


def runs_in_docker(options: Sequence[str]) -> bool:
    """Returns whether a portable runner starts a container for each worker."""
    if not is_portable(options):
        return False
    if kind := value(options, "--environment_type"):
        return kind.upper() == "DOCKER"
    # Otherwise Beam keeps the workers in this process only if it starts the runner itself.
    runner = runner_name(options)
    is_started_here = _ON_THIS_MACHINE.fullmatch(value(options, _PORTABLE[runner]))
    return runner == "portable" or not (runner == "prism" or is_started_here)


def docker_image(options: Sequence[str]) -> str:
    """Returns the image that the flags name for a portable runner's workers, or ""."""
    named = re.findall(r"--environment_options?=docker_container_image=(.+)", "\n".join(options))
    return named[-1] if named else value(options, "--environment_config")


def stages_packages(options: Sequence[str]) -> bool:
    """Returns whether the flags have Beam install packages on each worker."""
    return any(value(options, flag) for flag in _PACKAGE_FLAGS)


def has_distant_workers(options: Sequence[str]) -> bool:
    """Returns whether the workers are known to have other disks than this process."""
    runner = runner_name(options)
    if runner == "dask":
        given = value(options, "--dask_client_address")
        return _is_distant(given or os.environ.get("DASK_SCHEDULER_ADDRESS", ""))
    if is_portable(options) and not runs_in_docker(options):
        is_in_this_process = value(options, "--environment_type").upper() in ("", "LOOPBACK")
        return not is_in_this_process and _is_distant(value(options, _PORTABLE[runner]))
    return runner == "dataflow" or runs_in_docker(options)


def _is_distant(address: str) -> bool:
    if _ON_THIS_MACHINE.fullmatch(address):
        return False
    try:
        host = urlsplit("//" + address.rpartition("://")[2]).hostname
    except ValueError:
        return False  # Beam will say what is wrong with it.
    try:
        return not ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return host not in ("localhost", os.uname().nodename.lower())
