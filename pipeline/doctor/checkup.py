"""Runs all of the doctor's checks."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from pipeline import variables
from pipeline.doctor import installation, probe, project
from pipeline.doctor.findings import Finding, guarded
from pipeline.local.workdir import Workdir
from schemas.errors import InputError
from schemas.sections.runtime import Runtime
from schemas.sections.variables import secret_problems
from schemas.spec.file import SpecFile


def examine(read_spec: Callable[[], SpecFile] | None, workdir: str | None = None) -> list[Finding]:
    """Returns the findings on this machine. Whatever is wrong is a finding, and never an error.

    Args:
        read_spec: Reads the spec whose data, models and push target are to be tried, if any.
        workdir: The spec's work folder, if it is not the default one.
    """
    runtime = Runtime()
    places: list[tuple[str, project.Check]] = []

    def of_spec(file: SpecFile) -> Iterator[Finding]:
        nonlocal runtime
        variables.adopt(file)
        spec, problems = file.validate()
        if problems or not spec:
            raise InputError(*problems)
        runtime = spec.runtime
        places.extend(project.checks(spec, Workdir.choose(workdir, file.folder, spec.name)))
        yield Finding("Spec", "ok", f"{spec.name}, of the task {spec.task.type}")
        if unset := secret_problems(runtime.secrets):
            raise InputError(*map(file.locate, unset))

    read = guarded("Spec", lambda: of_spec(read_spec())) if read_spec else []
    of_machine: list[tuple[str, project.Check]] = [
        ("Weft", installation.weft),
        ("System", installation.machine),
        ("Libraries", installation.libraries),
        ("Variables", lambda: installation.variables(runtime.secrets)),
        ("TensorFlow", lambda: probe.tensorflow(runtime.hardware)),
    ]
    # All are tried at once, so that several places that do not answer cost one wait.
    with ThreadPoolExecutor() as pool:
        machine, reached = (
            pool.map(lambda own: guarded(*own), some) for some in (of_machine, places)
        )
        return [own for found in (*machine, read, *reached) for own in found]
