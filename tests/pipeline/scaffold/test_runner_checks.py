"""Which Beam flags mean distant workers, what is refused for those, and which image they get."""

from types import SimpleNamespace

import apache_beam as beam
import psutil
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from tfx.utils import dependency_utils

from components.base import runner_flags
from components.base.runners import beam_options
from pipeline.local.run import run_spec
from pipeline.scaffold import preflight
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from tests import toy

FLINK = "--runner=FlinkRunner --flink_master=flink.invalid:8081"
DASK = "--runner=DaskRunner --dask_client_address=tcp://scheduler.invalid:8786"


def environment(options):
    """Returns the environment that Beam itself would start the workers in."""
    runner = beam.runners.create_runner(runner_flags.value(options, "--runner"))
    return runner.default_environment(PipelineOptions(options))


@pytest.mark.parametrize(
    ("flags", "image"),
    [
        (f"{FLINK} --environment_config=weft:1", "weft:1"),
        (f"{FLINK} --sdk_container_image=weft:1", "weft:1"),
        (f"{FLINK} --sdk_container_image=other --environment_config=weft:1", "weft:1"),
        (f"{FLINK} --environment_option=docker_container_image=weft:1", "weft:1"),
        ("--runner=spark --spark_master_url=spark://a:7077 --environment_config=w", "w"),
        ("--runner=PortableRunner --job_endpoint=embed --environment_config=w", "w"),
        ("--runner=flink --environment_type=DOCKER --environment_config=w", "w"),
        (f"{FLINK} --environment_type=EXTERNAL --environment_config=localhost:50000", None),
        (f"{FLINK} --environment_type=LOOPBACK", None),
        ("--runner=FlinkRunner", None),
        ("--runner=SparkRunner --spark_master_url=local[*]", None),
        ("--runner=PrismRunner", None),
    ],
)
def test_beam_gets_the_named_image_and_tfx_builds_no_package(monkeypatch, flags, image):
    monkeypatch.setattr(dependency_utils, "build_ephemeral_package", pytest.fail)
    # Beam would spend a second on listing the installed packages.
    monkeypatch.setattr(beam.transforms.environments, "python_sdk_dependencies", lambda _: [])
    options = dependency_utils.make_beam_dependency_flags(beam_options(flags.split()))
    assert getattr(environment(options), "container_image", None) == image
    assert runner_flags.runs_in_docker(flags.split()) == bool(image)


@pytest.mark.parametrize(
    ("flags", "is_distant"),
    [
        ("", False),
        ("--runner=DirectRunner", False),
        ("--runner=DaskRunner", False),
        ("--runner=DaskRunner --dask_client_address=tcp://127.0.0.1:8786", False),
        ("--runner=dask --dask_client_address=tls://[::1]:8786", False),
        ("--runner=dask --dask_client_address=localhost:8786", False),
        ("--runner=FlinkRunner", False),
        (f"{FLINK} --environment_type=LOOPBACK", False),
        ("--runner=flink --flink_master=localhost:8081 --environment_type=PROCESS", False),
        (DASK, True),
        ("--runner=dask --dask_client_address=192.0.2.1:8786", True),
        (FLINK, True),
        (f"{FLINK} --environment_type=EXTERNAL", True),
        ("--runner=FlinkRunner --environment_type=DOCKER", True),
        ("--runner=DataflowRunner", True),
    ],
)
def test_where_the_workers_are(flags, is_distant):
    assert runner_flags.has_distant_workers(flags.split()) == is_distant


def project(folder, flags, **runtime):
    return SpecFile(str(toy.project(folder, runtime={"beam_options": flags.split(), **runtime})))


@pytest.mark.parametrize(
    ("flags", "root", "message"),
    [
        (DASK, None, "pipeline_root: without it, the steps' folder is on this machine's disk"),
        (DASK, "steps", "pipeline_root: /.*/steps is on this machine's disk"),
        (FLINK, None, "beam_options: Beam's workers need Weft.* --environment_config=IMAGE"),
        ("--runner=DataflowRunner", None, "need Weft.* --sdk_container_image=IMAGE"),
    ],
)
def test_a_run_is_refused_before_any_step(tmp_path, monkeypatch, flags, root, message):
    monkeypatch.setattr("pipeline.local.run._run_steps", lambda *_: pytest.fail("it started"))
    with pytest.raises(InputError, match=rf"toy\.yaml:\d+: runtime\..*{message}"):
        run_spec(project(tmp_path, flags, pipeline_root=root))
    assert not (tmp_path / ".weft").exists()


def test_a_folder_that_the_workers_mount_passes_and_other_files_are_warned_of(
    tmp_path, monkeypatch
):
    declared = {"pipeline_root": "shared/steps", "volume": {"mount": str(tmp_path / "shared")}}
    warnings = preflight.check(project(tmp_path, DASK, **declared)).warnings
    keys = [own.split(": ")[1] for own in warnings if "Beam's workers must have" in own]
    assert keys == ["data.train", "push.to"]

    mounts = [("/", "ext4"), (str(tmp_path / "nfs"), "nfs4"), (str(tmp_path / "nfs/own"), "tmpfs")]
    listed = [SimpleNamespace(mountpoint=path, fstype=kind) for path, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    monkeypatch.setenv("COLOUR", "red")
    file = project(tmp_path, DASK, env={"COLOUR": "red"})
    warnings = preflight.check(file, workdir=str(tmp_path / "nfs/work")).warnings
    assert any("Where its workers start, set COLOUR too" in own for own in warnings)
    with pytest.raises(InputError, match="on this machine's disk"):
        preflight.check(file, workdir=str(tmp_path / "nfs/own/work"))
