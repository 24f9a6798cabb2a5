"""What `weft compile` writes and refuses, read through Kubeflow's own protos."""

import json
import os
import subprocess

import pytest
import yaml
from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st
from kfp import dsl
from kfp.kubernetes import kubernetes_executor_config_pb2
from kfp.pipeline_spec import pipeline_spec_pb2 as protos

from pipeline.cli.step import step as step_command
from pipeline.cluster import checks, kubeflow, step, vertex
from pipeline.cluster.step_definition import StepDefinition, escape_placeholders
from pipeline.local.tfx_pipeline import build_pipeline
from pipeline.local.workdir import Workdir
from schemas.errors import InputError
from schemas.spec.file import SpecFile
from schemas.tasks import TASKS
from tests import launcher, toy

SPEC = """\
name: My_model
task: classify
data: {train: gs://bucket/train.csv}
push: {to: gs://bucket/serving}
runtime:
  image: weft:1
  pipeline_root: gs://bucket/steps
"""
ON_GPUS = ["runtime.device=gpu", "runtime.replicas=2", "runtime.trainer.memory=16G"]
VOLUME = "runtime.volume={claim: weft, mount: /data}"


def checked(folder, target, *overrides):
    (folder / "spec.yaml").write_text(SPEC)
    return checks.check(SpecFile(str(folder / "spec.yaml"), overrides), target)


def orders(pipeline):
    tasks = pipeline.root.dag.tasks
    texts = {n: tasks[n].inputs.parameters["order"].runtime_value.constant for n in tasks}
    return {
        name: StepDefinition.model_validate_json(text.string_value) for name, text in texts.items()
    }


@pytest.mark.parametrize("task", [*sorted(TASKS), "{type: retrieve, index: true, reranker: a/b}"])
def test_kubeflow_gets_the_steps_of_a_local_run_and_nothing_that_it_refuses(tmp_path, task):
    needed = ["task.numbers=[age]"] * (task == "tabular")
    spec = checked(tmp_path, "kubeflow", f"task={task}", *needed)
    kubeflow.compile_spec(spec, str(tmp_path / "p.yaml"))
    pipeline, containers = launcher.load(tmp_path / "p.yaml")
    assert (pipeline.schema_version, pipeline.pipeline_info.name) == ("2.1.0", "my-model")
    for name, container in containers.items():
        assert (container.image, container.command) == ("weft:1", ["weft", "step"])
        assert not container.HasField("lifecycle")
        assert not pipeline.root.dag.tasks[name].caching_options.enable_cache

    local = build_pipeline(spec, Workdir(str(tmp_path)))[0].components
    assert {order.step: order.properties for order in orders(pipeline).values()} == {
        node.id: node.exec_properties for node in local
    }
    classes = {order.step: order.component for order in orders(pipeline).values()}
    assert classes == {n.id: f"{type(n).__module__}:{type(n).__name__}" for n in local}


def test_on_kubeflow_the_gate_waits_for_the_onnx_models_scores(tmp_path):
    spec = checked(tmp_path, "kubeflow", "export.onnx=int8")
    kubeflow.compile_spec(spec, str(tmp_path / "p.yaml"))
    pipeline, _ = launcher.load(tmp_path / "p.yaml")
    names = {order.step: name for name, order in orders(pipeline).items()}
    assert names["OnnxScorer"] in pipeline.root.dag.tasks[names["Evaluator"]].dependent_tasks


@pytest.mark.parametrize(
    ("device", "resource"), [("gpu", "nvidia.com/gpu"), ("tpu", "google.com/tpu")]
)
def test_on_kubeflow_only_the_trainer_gets_devices(tmp_path, device, resource):
    pod = "runtime.trainer={image: big, cpu: 4, memory: 16G, node_selector: {pool: 2x2}}"
    spec = checked(
        tmp_path, "kubeflow", f"runtime.device={device}", "runtime.replicas=4", pod, VOLUME
    )
    kubeflow.compile_spec(spec, str(tmp_path / "p.yaml"))
    pipeline, containers = launcher.load(tmp_path / "p.yaml")
    trainer = containers.pop("trainer")
    accelerator = trainer.resources.accelerator
    assert (trainer.image, accelerator.type, accelerator.count) == ("big", resource, 4)
    assert (trainer.resources.cpu_limit, trainer.resources.memory_limit) == (4, 16)
    for name in ("trainer", "exporter"):
        retries = pipeline.root.dag.tasks[name].retry_policy
        assert (retries.max_retry_count, retries.backoff_max_duration.seconds) == (2, 30 * 86_400)
    assert not any(container.HasField("resources") for container in containers.values())

    _, platform = yaml.safe_load_all((tmp_path / "p.yaml").read_text())
    parsed = json_format.ParseDict(platform, protos.PlatformSpec()).platforms["kubernetes"]
    assert len(parsed.deployment_spec.executors) == len(containers) + 1
    for label, struct in parsed.deployment_spec.executors.items():
        config = kubernetes_executor_config_pb2.KubernetesExecutorConfig()
        json_format.ParseDict(json_format.MessageToDict(struct), config)
        assert [(item.constant, item.mount_path) for item in config.pvc_mount] == [
            ("weft", "/data")
        ]
        assert config.node_selector.labels == ({"pool": "2x2"} if label == "exec-trainer" else {})


def test_a_tuner_gets_the_trainers_pod_and_feeds_the_later_steps(tmp_path):
    tune = "tune.space={model.encoder: [org/a, org/b], train.warmup: {low: 0, high: 0.5}}"
    spec = checked(tmp_path, "kubeflow", tune, *ON_GPUS)
    kubeflow.compile_spec(spec, str(tmp_path / "p.yaml"))
    pipeline, containers = launcher.load(tmp_path / "p.yaml")
    tasks = pipeline.root.dag.tasks
    assert containers["tuner"].resources == containers["trainer"].resources
    assert tasks["tuner"].retry_policy.max_retry_count == 2
    for name in ("trainer", "exporter"):
        inputs = tasks[name].inputs.artifacts.values()
        assert {own.task_output_artifact.producer_task for own in inputs} & {"tuner"}
        assert not {"transform", "encoder-import", "record-gen"} & {*tasks[name].dependent_tasks}
    vertex.compile_spec(checked(tmp_path, "vertex", tune), str(tmp_path / "p.json"))
    assert (
        "Tuner"
        in json.loads((tmp_path / "p.json").read_text())["pipelineSpec"]["root"]["dag"]["tasks"]
    )
    with pytest.raises(InputError, match=r"tune\.space\.model\.encoder: /b is on this machine"):
        checked(tmp_path, "kubeflow", "tune.space.model.encoder=[org/a, /b]")


VARIABLES = [
    "runtime.env={AWS_ENDPOINT_URL: 'http://minio:9000', BUCKET: rows, NOTE: 'a $5 \"b\"'}",
    "data.train=gs://${BUCKET}/train.csv",
    "tune.space.train.warmup=[0, 0.1]",
]
PLAIN = {"AWS_ENDPOINT_URL": "http://minio:9000", "BUCKET": "rows", "NOTE": 'a $5 "b"'}
SECRETS = "runtime.secrets={A: {name: minio, key: both}, B: {name: minio, key: both}}"


def test_every_pod_gets_the_variables_and_no_definition_a_secret(tmp_path, monkeypatch):
    monkeypatch.setenv("A", "not-for-the-definition")
    monkeypatch.setenv("BUCKET", "of-the-shell")
    kubeflow.compile_spec(checked(tmp_path, "kubeflow", *VARIABLES, SECRETS), f"{tmp_path}/p.yaml")
    text = (tmp_path / "p.yaml").read_text()
    assert "not-for-the-definition" not in text
    assert os.environ.get("AWS_ENDPOINT_URL") != PLAIN["AWS_ENDPOINT_URL"]
    pipeline, containers = launcher.load(tmp_path / "p.yaml")
    assert "gs://rows/train.csv" in orders(pipeline)["example-gen"].properties["config"]
    platform = list(yaml.safe_load_all(text))[1]["platforms"]["kubernetes"]["deploymentSpec"]
    for name, container in containers.items():
        assert {item.name: item.value for item in container.env} == PLAIN
        config = kubernetes_executor_config_pb2.KubernetesExecutorConfig()
        json_format.ParseDict(platform["executors"][f"exec-{name}"], config)
        assert [
            (pair.env_var, secret.secret_name, pair.secret_key)
            for secret in config.secret_as_env
            for pair in secret.key_to_env
        ] == [("A", "minio", "both"), ("B", "minio", "both")]

    order = pipeline.root.dag.tasks["report"].inputs.parameters["order"].runtime_value.constant
    with pytest.raises(InputError, match=r"^runtime\.secrets\.B: is not set here"):
        step_command(json.dumps({"inputs": {"parameterValues": {"order": order.string_value}}}))


def test_on_vertex_each_command_sets_the_variables(tmp_path):
    vertex.compile_spec(checked(tmp_path, "vertex", *VARIABLES), f"{tmp_path}/p.yaml")
    [command] = {tuple(own.command) for own in launcher.load(tmp_path / "p.yaml")[1].values()}
    assert command[-1].endswith(".kubeflow_v2_run_executor")
    printed = subprocess.check_output([*command[:-3], "printenv", *PLAIN], text=True)
    assert printed.splitlines() == list(PLAIN.values())


def test_a_store_that_only_kubeflow_reaches_is_left_to_it(tmp_path):
    spec = checked(tmp_path, "kubeflow", "runtime.pipeline_root=minio://bucket/steps")
    kubeflow.compile_spec(spec, str(tmp_path / "p.yaml"))
    pipeline, _ = launcher.load(tmp_path / "p.yaml")
    assert pipeline.default_pipeline_root == "minio://bucket/steps"
    assert {order.root for order in orders(pipeline).values()} == {None}
    for uri in ("minio://b/a b/c", "s3://b/c", "gs://b/c"):
        assert step.local_path(uri) == dsl.Artifact(uri=uri).path


def test_with_a_shared_root_an_artifact_only_points_there(tmp_path):
    toy.project(tmp_path)
    size = {"layers": 1, "hidden": 8, "heads": 1, "vocabulary": str(tmp_path / "vocab.txt")}
    order = StepDefinition(
        step="EncoderImport",
        component="components.data.encoder_import:EncoderImport",
        properties={"config": json.dumps({"encoder": size})},
        beam_options=[],
        root=str(tmp_path / "root"),
    )
    artefacts = {"encoder": {"artifacts": [{"uri": str(tmp_path / "pointer")}]}}
    given = {"outputs": {"artifacts": artefacts, "outputFile": str(tmp_path / "out.json")}}
    step.run_step(order, given, str(tmp_path))

    [folder] = (tmp_path / "root/EncoderImport/encoder").iterdir()
    assert any(folder.iterdir())
    assert (tmp_path / "pointer").read_text() == f"{folder}\n"
    [told] = json.loads((tmp_path / "out.json").read_text())["artifacts"]["encoder"]["artifacts"]
    received = step._received(step.types.standard_artifacts.Model, told, order)
    assert received.uri == told["metadata"]["location"] == str(folder)


def test_vertex_gets_a_job_from_tfxs_runner(tmp_path):
    spec = checked(tmp_path, "vertex", *ON_GPUS, "runtime.trainer.accelerator=NVIDIA_L4")
    vertex.compile_spec(spec, str(tmp_path / "p.json"))
    job = json_format.Parse((tmp_path / "p.json").read_text(), protos.PipelineJob())
    assert job.runtime_config.gcs_output_directory == "gs://bucket/steps"
    (tmp_path / "p.yaml").write_text(json_format.MessageToJson(job.pipeline_spec))
    pipeline, containers = launcher.load(tmp_path / "p.yaml")
    assert pipeline.sdk_version.startswith("tfx-")
    local = build_pipeline(spec, Workdir(str(tmp_path)))[0].components
    assert set(containers) == {node.id for node in local}
    resources = containers.pop("Trainer").resources
    assert (resources.accelerator.type, resources.accelerator.count) == ("NVIDIA_L4", 2)
    assert resources.memory_limit == 16
    assert not any(container.HasField("resources") for container in containers.values())


@pytest.mark.parametrize(
    ("target", "overrides", "message"),
    [
        ("kubeflow", ["data.train=a.csv"], r"data\.train: /.*a\.csv is on this machine"),
        ("kubeflow", ["data.eval=file:///a.csv"], r"data\.eval: file:///a\.csv is on this"),
        ("kubeflow", ["push={}"], r"push\.to: /.*serving/My_model is on this machine"),
        ("kubeflow", ["model.encoder=./bert"], r"model\.encoder: /.*bert is on"),
        ("kubeflow", ["model.vocabulary_subset=v.txt"], r"vocabulary_subset: /.* is on"),
        ("kubeflow", ["task={type: retrieve, miner: ./m}"], r"task\.miner: /.* is on"),
        ("kubeflow", ["task=retrieve", "data={corpus: docs}"], r"data\.corpus: /.* is on"),
        ("kubeflow", [VOLUME, "data.train=/data2/a.csv"], "/data2/a.csv is on"),
        ("kubeflow", [VOLUME, "data.train=/data/../a.csv"], "/a.csv is on"),
        ("kubeflow", ["runtime.image="], r"runtime\.image: is required"),
        ("kubeflow", ["runtime.volume.mount=/data"], r"volume\.claim: is required on Kubeflow"),
        ("vertex", ["runtime.beam_options=[--runner=dataflow]"], "Beam's workers need Weft"),
        ("kubeflow", ["runtime.device=tpu"], "how many TPU chips"),
        ("kubeflow", ["runtime.trainer.accelerator=amd.com/gpu"], "say `gpu` or `tpu`"),
        ("kubeflow", ["train.monitor=mrr"], "mrr"),
        (
            "kubeflow",
            ["runtime.pipeline_root=", "runtime.beam_options=[--runner=FlinkRunner]"],
            "cannot read a pod's own disk",
        ),
        ("vertex", ["runtime.pipeline_root=steps"], r"pipeline_root: /.* is on this machine"),
        ("vertex", ["runtime.pipeline_root="], "needs a gs:// URI"),
        ("vertex", ON_GPUS, "such as NVIDIA_L4"),
        ("vertex", [VOLUME], "for Kubeflow only"),
        ("vertex", [SECRETS], "Vertex AI has no Kubernetes Secrets"),
        ("kubeflow", [SECRETS, "push.to=gs://${A}/x"], "may not hold the secret A"),
    ],
)
def test_refused(tmp_path, target, overrides, message):
    with pytest.raises(InputError, match=message):
        checked(tmp_path, target, *overrides)


@given(st.text('{}$\\"(a'))
def test_no_text_of_a_spec_is_taken_for_a_placeholder(text):
    value = {"outer": {"inner": json.dumps({text: text})}}
    escaped = escape_placeholders(json.dumps(value))
    assert json.loads(escaped) == value
    assert "{{" not in escaped
    assert "$" not in escaped
