"""Whole runs, the server and the other commands, with everything in a bucket."""

import asyncio
import contextlib
import csv
import io
import json
import os
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import weft
from components.serving.model_set import ModelSet
from components.serving.watcher import Watcher
from components.versions import store
from pipeline.cli import app
from pipeline.cluster import checks, kubeflow
from pipeline.cluster.step import run_step
from pipeline.cluster.step_definition import StepDefinition
from pipeline.local.engines import run_pipeline
from pipeline.local.run import run_spec
from pipeline.local.tfx_pipeline import build_pipeline
from pipeline.local.workdir import Workdir
from pipeline.scaffold import preflight
from schemas.errors import InputError, StoreError
from schemas.spec.file import SpecFile
from tests import fake_versions, indexed, launcher, served, toy
from tests.killed_pushes import killed_before
from tests.partial_runs import StopAfter, Stopped
from tests.trainer import stand_ins
from trainer.io import folders
from trainer.io.exported import Exported
from trainer.training.resume import Resumable

EITHER = pytest.mark.parametrize(
    "bucket", ["s3", pytest.param("gcs", marks=pytest.mark.slow)], indirect=True
)


def project(bucket, folder, *changes, **sections):
    """Returns a spec whose data, vocabulary, steps and versions are all in the bucket."""
    spec = toy.project(folder, **sections)
    for name in ("train.csv", "vocab.txt"):
        bucket.put(f"data/{name}", (folder / name).read_bytes())
        (folder / name).unlink()
    return SpecFile(str(spec), [*overrides(bucket), *changes])


def overrides(bucket):
    places = {
        "data.train": "data/*.csv",
        "model.encoder.vocabulary": "data/vocab.txt",
        "push.to": "serving/toy",
        "runtime.pipeline_root": "steps",
    }
    return [f"{key}={bucket.uri}/{place}" for key, place in places.items()]


def command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@contextlib.contextmanager
def distant_worker(folder, hidden):
    """Yields a Dask scheduler with a worker, which as root cannot even see the folder `hidden`."""
    distributed = pytest.importorskip("distributed")
    folder.mkdir()
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        line = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        line += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        can_hide = subprocess.run(["unshare", "--mount", "true"], check=False).returncode == 0
        hide = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs -o ro none "$0"; exec "$@"']
        line = [*hide, str(hidden), *line] if can_hide else line
        path = os.pathsep.join([str(toy.ROOT), os.environ.get("PYTHONPATH", "")])
        env = os.environ | {"TMPDIR": str(folder), "PYTHONPATH": path}
        with subprocess.Popen(line, cwd=folder, env=env, stderr=subprocess.DEVNULL) as worker:
            try:
                client.wait_for_workers(1, timeout=120)
                assert not can_hide or [*client.run(os.listdir, str(hidden)).values()] == [[]]
                yield client
            finally:
                worker.kill()


@EITHER
def test_a_whole_run_from_and_to_a_bucket(bucket, tmp_path, monkeypatch):
    driver, base = tmp_path / "driver", f"{bucket.uri}/serving/toy"
    (driver / "tmp").mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(driver / "tmp"))
    with distant_worker(tmp_path / "worker", hidden=driver) as client:
        flags = ["--runner=DaskRunner", f"--dask_client_address={client.scheduler.address}"]
        first = run_spec(project(bucket, driver, runtime={"beam_options": flags}))
        [loaded] = client.run(lambda: list(sys.modules)).values()
    assert {"components.data.record_gen", "components.evaluation.scorer.rows"} <= {*loaded}
    assert first.push.version == f"{base}/1"
    assert first.evaluation.metrics["accuracy"] > 0.9
    assert all(own.startswith(f"{bucket.uri}/steps/") for own in first.folders.values())
    # Only a loaded task still has its copy of Transform's few files.
    assert all((own / "transform_fn").exists() for own in (driver / "tmp").glob("weft-*"))

    second = run_spec(project(bucket, driver, "train.epochs=1", "train.learning_rate=1e-6"))
    assert (second.verdict.blessed, second.push.version) == (False, None)
    assert second.evaluation.baseline.folder == store.in_service(base) == f"{base}/1"

    asked = bucket.put("asked.csv", b"text\nmy old cat\nred soup\n")
    command("predict", base, asked, "--output", f"{bucket.uri}/out/answers.csv")
    answers = csv.DictReader(io.StringIO(bucket.get("out/answers.csv").decode("utf-8-sig")))
    assert [row["label"] for row in answers] == ["animal", "food"]
    assert bucket.keys("out") == ["out/answers.csv"]
    for output, message in [(asked, "is an input file too"), (f"{bucket.uri}/out", "is a folder")]:
        with pytest.raises(InputError, match=message):
            command("predict", base, asked, "--output", output)
    [listed] = json.loads(command("versions", base, "--json"))
    assert listed["release"]["lineage"]["model artefact"] == first.folders["model"]


@pytest.mark.parametrize("key", ["data.train", "push.to", "runtime.pipeline_root", "model.encoder"])
def test_a_store_that_cannot_be_used_is_refused_before_any_step(bucket, tmp_path, key):
    spec = project(bucket, tmp_path, f"{key}={bucket.uri}-typo/a")
    with pytest.raises(InputError, match=f"{key}: .* has no bucket {bucket.name}-typo"):
        run_spec(spec)
    assert not (tmp_path / ".weft").exists()


def test_a_clusters_first_step_tries_the_push_target_out(s3, tmp_path):
    spec = project(s3, tmp_path, f"push.to={s3.uri}-typo/toy", runtime={"image": "weft"})
    kubeflow.compile_spec(checks.check(spec, "kubeflow"), str(tmp_path / "p.yaml"))
    task = launcher.load(tmp_path / "p.yaml")[0].root.dag.tasks["example-gen"]
    order = task.inputs.parameters["order"].runtime_value.constant.string_value
    with pytest.raises(InputError, match=r"push\.to: .* has no bucket"):
        run_step(StepDefinition.model_validate_json(order), {}, str(tmp_path))


def test_the_server_passes_over_a_push_that_was_killed_and_takes_it_once_finished(s3, tmp_path):
    base, events = f"{s3.uri}/toy", []
    models = [fake_versions.export(tmp_path / str(own), own) for own in range(2)]
    fake_versions.push(models[0], base)
    with killed_before("copied", "saved_model.pb"):
        fake_versions.push(models[1], base)

    async def follow():
        await (watcher := Watcher(base, "toy", events.append)).start()
        await watcher.poll()
        assert (list(watcher.versions), events) == ([1], [])
        fake_versions.push(models[1], base)
        await watcher.poll()

    asyncio.run(follow())
    assert events == ["Version 2 is in service, in place of 1."]


def test_versions_and_steps_stay_out_of_a_corpus(tmp_path):
    places = {
        "push": {"to": "s3://b/docs/serving"},
        "runtime": {"pipeline_root": "s3://b/docs-steps"},
    }
    spec = indexed.write_spec(tmp_path, "s3://b/encoder", data={"corpus": "s3://b/docs"}, **places)
    [problem] = preflight.misfits(SpecFile(str(spec)).validate()[0])
    assert str(problem).startswith("push.to: is inside data.corpus")


def test_a_bucket_that_can_only_be_read_takes_no_push(s3, tmp_path, monkeypatch):
    from botocore import UNSIGNED

    from trainer.io.stores import s3 as library

    spec, held = (
        project(s3, tmp_path, "runtime.pipeline_root=", *own)
        for own in ([], ["push.enabled=false"])
    )
    reading = {"Effect": "Allow", "Principal": "*", "Action": ["s3:GetObject", "s3:ListBucket"]}
    reading["Resource"] = [f"arn:aws:s3:::{s3.name}", f"arn:aws:s3:::{s3.name}/*"]
    policy = json.dumps({"Version": "2012-10-17", "Statement": [reading]})
    s3.client.put_bucket_policy(Bucket=s3.name, Policy=policy)
    config = library.Config
    monkeypatch.setattr(library, "Config", lambda **own: config(signature_version=UNSIGNED, **own))
    with pytest.raises(
        InputError, match=f"push.to: {s3.uri}/serving/toy cannot be written: .*Denied"
    ):
        preflight.check(spec)
    assert preflight.check(held).tables["train"]


@EITHER
def test_the_server_follows_a_push_and_a_rollback_and_outlasts_its_store(bucket, tmp_path):
    base = f"{bucket.uri}/toy"
    models = [fake_versions.export(tmp_path / str(own), own) for own in range(4)]
    fake_versions.push(models[1], base)
    (scratch := tmp_path / "tmp").mkdir()
    flags = ["--rest-port=0", "--grpc-port=0"]
    with toy.started("weft", "serve", base, *flags, cwd=tmp_path, TMPDIR=str(scratch)) as server:
        url = next(line.split()[1] for line in server.stdout if line.split()[:1] == ["REST"])

        def weight():
            return served.curl(f"{url}:predict", {"inputs": ["a"]})[1]["outputs"]["score"][0]

        def said():
            return server.stderr.readline().partition(" ")[2].strip()

        assert (said(), weight()) == (f"Loading {base}", 1)
        fake_versions.push(models[2], base)
        assert (said(), weight()) == ("Version 2 is in service, in place of 1.", 2)
        assert f"{base}/3 is in service" in command("rollback", base)
        assert (said(), weight()) == ("Version 3 is in service, in place of 2.", 1)
        if bucket.is_s3:  # The emulator forgets its objects.
            bucket.server.kill()
            assert "does not answer" in said()
            assert weight() == 1
            bucket.server.start()
            fake_versions.push(models[3], base)
            served.until(lambda: weight() == 3)
        assert not list(scratch.glob("weft-*"))


def test_the_server_follows_the_pinned_config(bucket, tmp_path):
    base, events = f"{bucket.uri}/toy", []
    fake_versions.push(fake_versions.export(tmp_path / "1", 1), base)

    async def follow():
        await (models := ModelSet(f"{base}/models.config", events.append)).start()
        fake_versions.push(fake_versions.export(tmp_path / "2", 2), base)
        for _ in range(2):  # A changed file must stand still for one poll.
            await models.poll()

    asyncio.run(follow())
    assert events[0] == "toy: Version 2 is in service, in place of 1."


@pytest.mark.slow
def test_a_training_resumes_from_the_bucket_after_an_outage(s3, tmp_path, monkeypatch):
    spec, save = (
        project(s3, tmp_path, "runtime.checkpoint_seconds=0", "train.epochs=2"),
        Resumable.save,
    )

    def save_and_lose_the_store(self, progress):
        save(self, progress)
        if progress.step == 3:
            s3.server.kill()

    with monkeypatch.context() as patch:
        patch.setattr(Resumable, "save", save_and_lose_the_store)
        patch.setenv("WEFT_STORE_WAIT", "1")
        with pytest.raises(StoreError, match="does not answer"):
            run_spec(spec)
    s3.server.start()
    [schema] = [key for key in s3.keys("steps/") if "/SchemaGen/" in key and key.endswith(".pbtxt")]
    outcome = run_spec(project(s3, tmp_path / "another machine", "train.epochs=2"))
    assert outcome.training.resumed_after == 3
    assert not schema.startswith(outcome.folders["schema"].removeprefix(f"{s3.uri}/"))
    assert not s3.keys("steps/checkpoints")
    folders.remove_file(f"{s3.uri}/{schema}")  # as a lifecycle rule would
    checked, work = preflight.check(spec).spec, Workdir(str(tmp_path / ".weft/toy"))
    with work.entered(), pytest.raises(Stopped):
        run_pipeline(build_pipeline(checked, work)[0], "local", until := StopAfter("SchemaGen"))
    assert (until.steps["ExampleGen"].cached, until.steps["SchemaGen"].cached) == (True, False)


@pytest.mark.slow
def test_the_other_commands_read_and_write_a_bucket(s3, tmp_path, monkeypatch):
    spec, base = project(s3, tmp_path), f"{s3.uri}/serving/toy"
    run_spec(spec)
    monkeypatch.chdir(tmp_path)
    data, out = f"{s3.uri}/data/train.csv", f"{s3.uri}/out"
    command("init", data, "--output", "drafted.yaml")
    assert data in (tmp_path / "drafted.yaml").read_text()
    pool = s3.put("pool.csv", b"text\n" + b"".join(b"my %d cats\n" % own for own in range(30)))
    command("suggest", base, pool, "--count=5", "--output", f"{out}/next.xlsx")
    command("drift", base, data, "--output", f"{out}/drift.html")
    command("predict", base, pool, "--output", f"{out}/a.parquet", "--direct_num_workers=1")
    command("checkpoint", "convert", f"{base}/1", f"{out}/encoder.npz", "--to=npz")
    assert pq.read_table(io.BytesIO(s3.get("out/a.parquet"))).num_rows == 30
    assert b"<html" in s3.get("out/drift.html")
    assert folders.children(out) == ["a.parquet", "drift.html", "encoder.npz", "next.xlsx"]
    places = [f"--set={key}" for key in overrides(s3)]
    assert "accuracy" in command("compare", "toy.yaml", "1", "v1", *places)


@pytest.mark.slow
def test_an_index_of_documents_and_an_encoder_in_a_bucket(s3, tmp_path):
    corpus = s3.put_folder("docs", indexed.write_folder(tmp_path / "docs"))
    encoder, base = (
        s3.put_folder("encoder", stand_ins.stored_encoder(tmp_path)),
        f"{s3.uri}/serving",
    )
    places = {"data": {"corpus": corpus}, "push": {"to": base}}
    spec = indexed.write_spec(
        tmp_path, encoder, runtime={"pipeline_root": f"minio://{s3.name}/steps"}, **places
    )
    run_spec(SpecFile(str(spec)))
    s3.put("docs/new.txt", b"an okapi is here")
    assert run_spec(SpecFile(str(spec))).push.version == f"{base}/2"
    assert Exported(f"{base}/2").answer({"query": ["okapi"]}, "search")["ids"][0, 0] == b"new.txt"
    command("embed", base, corpus, "--output", f"{s3.uri}/vectors")
    [part] = s3.keys("vectors")
    assert "new.txt" in pq.read_table(io.BytesIO(s3.get(part)))["id"].to_pylist()
    with pytest.raises(InputError, match="exists already"):
        command("embed", base, corpus, "--output", f"{s3.uri}/vectors")


@pytest.mark.slow
def test_a_search_and_an_onnx_model_through_the_python_api(s3, tmp_path):
    tune = {"trials": 2, "space": {"model.max_length": [12, 16]}}
    spec = project(s3, tmp_path, tune=tune, export={"onnx": "float32"})
    (path := tmp_path / "whole.yaml").write_text(
        preflight.check(spec).spec.model_dump_json(exclude_unset=True)
    )
    result = weft.run(path)
    assert result.pushed == f"{s3.uri}/serving/toy/1"
    model = weft.load(f"{s3.uri}/serving/toy", engine="onnx")
    assert model.predict(["my old cat"])[0]["label"] == "animal"
