"""The environment variables of the worker process, and of the processes that it starts."""

import os
import sysconfig
from importlib.machinery import PathFinder

ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
"""The folder that holds `weft` and the packages that it was installed with."""

_PACKAGES = ("weft", "pipeline", "components", "trainer", "schemas")

VOLATILE = ("PWD", "OLDPWD", "COLUMNS", "LINES", "PYTEST_CURRENT_TEST")
"""These change often, and no library reads them at import, so they need no new worker."""


def worker_environment(of_spec: dict[str, str] | None = None) -> dict[str, str]:
    """Returns the caller's and a spec's variables, with Weft's packages first on `PYTHONPATH`."""
    environment = os.environ | (of_spec or {})
    given = environment.pop("PYTHONPATH", "")
    # The worker changes its current folder, so a relative entry is resolved here.
    path = [os.path.abspath(entry) for entry in given.split(os.pathsep)] if given else []
    clashes = [index for index, entry in enumerate(path) if _has_one_of_our_names(entry)]
    # Without need, site-packages is not put ahead of the standard library or the user's entries.
    if clashes or sysconfig.get_path("purelib") != ROOT:
        path.insert(min(clashes, default=len(path)), ROOT)
    if path:
        environment["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(path))
    return environment


def _has_one_of_our_names(folder: str) -> bool:
    return any(PathFinder.find_spec(name, [folder]) for name in _PACKAGES)
