"""The image, as the Dockerfile's own instructions build it, with users that are not root."""

import csv
import dataclasses
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import requests
import yaml

from tests import servers, stores, toy
from tests.kubeflow import image as images
from tests.kubeflow import manifests
from tests.trainer.training.distribution import test_gpus

OFF_THE_CLOUD = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
KEYS = {"AWS_ACCESS_KEY_ID": stores.KEY, "AWS_SECRET_ACCESS_KEY": stores.SECRET}


def test_boot_comes_from_the_locked_beam():
    locked = re.findall(
        r'name = "apache-beam"\nversion = "(.+)"', (toy.ROOT / "uv.lock").read_text()
    )
    assert sorted(re.findall(r"BEAM=(\S+)", images.DOCKERFILE.read_text())) == sorted(locked)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The image. If WEFT_IMAGE_FOLDER is set, it is built there once and kept."""
    if os.geteuid() or not shutil.which("mmdebstrap"):
        pytest.skip("needs root and mmdebstrap")
    kept = os.environ.get("WEFT_IMAGE_FOLDER")
    folder = Path(kept or tmp_path_factory.mktemp("image"))
    if not (config := folder / "config.json").exists():
        folder.mkdir(exist_ok=True)
        config.write_text(json.dumps(dataclasses.asdict(images.build(folder))))
    yield images.Image(**json.loads(config.read_text()))
    if not kept:
        shutil.rmtree(folder)


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data").chmod(0o777)
    return tmp_path / "data"


def container(image, data, arguments, user=1000, mounts=None, **variables):
    """Returns the command line of a container with an empty /tmp, and `data` at /data."""
    (scratch := data.with_name(f"tmp-{time.monotonic_ns()}")).mkdir()
    scratch.chmod(0o1777)
    mounts = {"/tmp": scratch, "/data": data} | (mounts or {})
    command = [*image.entrypoint, *arguments]
    return image.line(command, mounts, user, **OFF_THE_CLOUD, **variables)


def succeed(line):
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_the_main_job_pushes_to_a_bucket_and_the_manifest_s_server_answers(image, data, s3):
    with toy.shared("banking77/train.csv").open() as file:
        rows = list(csv.DictReader(file))
    labels = sorted({row["category"] for row in rows})[::20]
    few = [
        row for label in labels for row in [own for own in rows if own["category"] == label][:30]
    ]
    toy.write_csv(data / "banking77.csv", few)
    succeed(container(image, data, ["init", "/data/banking77.csv", "--output=/data/spec.yaml"]))
    secrets = {name: {"name": "store", "key": name} for name in KEYS}
    runtime = {"env": {"AWS_ENDPOINT_URL": s3.server.url}, "secrets": secrets}
    run = ["run", "/data/spec.yaml", "--json", f"--set=runtime={json.dumps(runtime)}"]
    run += [f"--set=push.to={s3.uri}/serving/banking77"]
    # Where GKE mounts it, a driver reports a GPU, which this image has no libraries for.
    test_gpus.build(data.with_name("driver") / "libcuda.so.1")
    driver = {"/usr/local/nvidia/lib64": data.with_name("driver")}
    result = json.loads(succeed(container(image, data, run, mounts=driver, **KEYS)))
    assert result["pushed"] == f"{s3.uri}/serving/banking77/1"
    assert result["metrics"]["accuracy"] > 0.8
    assert any("libcudart.so.12 is missing" in warning for warning in result["warnings"])
    stored = [path.read_bytes() for path in data.rglob("*") if path.is_file()]
    assert not any(stores.SECRET.encode() in own for own in [*stored, *map(s3.get, s3.keys())])

    wanted, port = manifests.container("serving-weft.yaml", "server"), servers.free_port()
    ours = {"s3://mlpipeline": s3.uri, "0.0.0.0": "127.0.0.1", "=8500": "=0", "=8501": f"={port}"}
    arguments = [re.sub("|".join(ours), lambda own: ours[own[0]], part) for part in wanted["args"]]
    given = KEYS | runtime["env"]
    variables = {own["name"]: given[own["name"]] for own in wanted["env"]}
    line = container(image, data, arguments, user=65534, **variables)
    server = servers.Server(line, port, data.with_name("serve.log"))

    def passes(probe):
        return requests.get(server.url + wanted[probe]["httpGet"]["path"], timeout=300).ok

    try:
        server.start()
        deadline = time.monotonic() + 300
        while not passes("startupProbe"):
            assert time.monotonic() < deadline
            time.sleep(0.5)
        assert passes("readinessProbe")
        assert passes("livenessProbe")
        asked = {"instances": [few[0]["text"]]}
        answer = requests.post(f"{server.url}/v1/models/banking77:predict", json=asked).json()
        assert answer["predictions"][0]["label"] == few[0]["category"]
    finally:
        server.kill()


@pytest.mark.slow
def test_it_compiles_a_definition_with_its_own_kubeflow_sdk(image, data):
    runtime = {"image": "weft", "volume": {"claim": "weft", "mount": "/data"}}
    runtime["secrets"] = {"HF_TOKEN": {"name": "hub", "key": "token"}}
    toy.project(data, runtime=runtime | {"pipeline_root": "steps", "env": {"COLOUR": "red"}})
    succeed(container(image, data, ["compile", "/data/toy.yaml", "--target=kubeflow"]))
    pipeline, platform = yaml.safe_load_all((data / "toy.kubeflow.yaml").read_text())
    retries = pipeline["root"]["dag"]["tasks"]["trainer"]["retryPolicy"]
    assert (retries["backoffMaxDuration"], "policy" in retries) == ("2592000s", False)
    report = pipeline["deploymentSpec"]["executors"]["exec-report"]["container"]
    assert report["env"] == [{"name": "COLOUR", "value": "red"}]
    pods = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    assert pods["exec-report"]["secretAsEnv"][0]["secretName"] == "hub"


@pytest.mark.slow
def test_a_portable_runner_s_jobs_run_in_the_image_s_pool_of_workers(image, data):
    flink = ["--id=1-1", "--provision_endpoint=localhost:1"]
    assert succeed(container(image, data, flink)).split() == ["boot", *flink]

    flags = ["--runner=PortableRunner", "--job_endpoint=embed", "--environment_type=EXTERNAL"]
    toy.project(data, runtime={"beam_options": [*flags, "--environment_config=localhost:50000"]})
    pool = container(image, data, ["--worker_pool"])
    run = container(image, data, ["run", "/data/toy.yaml"])
    # The pool listens on every interface, so the two get a network of their own.
    script = f"""
        ip link set lo up
        {shlex.join(pool)} >{data}/pool.log 2>&1 &
        trap "kill $!" EXIT
        {shlex.join(run)}
    """
    succeed(["unshare", "--net", "sh", "-ec", script])
    # Another user can serve it, as in serving.yaml.
    files = [data / "serving/toy/1", *(data / "serving/toy").rglob("*")]
    assert all(path.stat().st_mode & (0o005 if path.is_dir() else 0o004) for path in files)
    [log] = (data / ".weft/toy/logs").iterdir()
    assert "Requesting worker at localhost:50000" in log.read_text()
    assert "--extra_package" not in log.read_text()
