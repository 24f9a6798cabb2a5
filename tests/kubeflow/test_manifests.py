"""The manifests, as a real kube-apiserver admits them. No controller runs, and no pod starts."""

import os
import secrets
import time
from pathlib import Path

import pytest
import requests
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests import servers
from tests.kubeflow import manifests

SERVERS = ("serving.yaml", "serving-weft.yaml")


class ApiServer(servers.Server):
    def __init__(self, folder, etcd):
        port, token = servers.free_port(), secrets.token_hex()
        (folder / "tokens").write_text(f"{token},test,1,system:masters\n")
        key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )
        (folder / "key").write_bytes(key)
        flags = {
            "etcd-servers": etcd.url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "cert-dir": folder,
            "token-auth-file": folder / "tokens",
            "service-account-issuer": "test",
            "service-account-key-file": folder / "key",
            "service-account-signing-key-file": folder / "key",
            "service-cluster-ip-range": "10.0.0.0/24",
            # It would wait for the controller that gives each namespace its default account.
            "disable-admission-plugins": "ServiceAccount",
        }
        line = [servers.program("kube-apiserver"), *(f"--{a}={b}" for a, b in flags.items())]
        super().__init__(line, port, folder / "api.log")
        self.url, self._session = f"https://127.0.0.1:{port}", requests.Session()
        self._session.trust_env, self._session.verify = False, str(folder / "apiserver.crt")
        self._session.headers["Authorization"] = f"Bearer {token}"

    def is_ready(self):
        return super().is_ready() and self._session.get(f"{self.url}/readyz").ok

    def create(self, manifest, namespace=None, **options):
        """Returns the server's refusal or its warnings, or "" if it has none."""
        group = manifest["apiVersion"]
        path = f"{'apis' if '/' in group else 'api'}/{group}"
        path += f"/namespaces/{namespace}" * bool(namespace) + f"/{manifest['kind'].lower()}s"
        options["fieldValidation"] = "Strict"
        reply = self._session.post(f"{self.url}/{path}", params=options, json=manifest)
        return reply.headers.get("Warning", "") if reply.ok else reply.text

    def objection(self, manifest, namespace="baseline"):
        return self.create(manifest, namespace, dryRun="All")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A server with a namespace for each of two of Kubernetes' Pod Security Standards."""
    folder, port = tmp_path_factory.mktemp("kubernetes"), servers.free_port()
    urls = {"client": f"http://127.0.0.1:{port}", "peer": f"http://127.0.0.1:{servers.free_port()}"}
    line = [
        servers.program("etcd"),
        f"--data-dir={folder}/etcd",
        f"--initial-cluster=default={urls['peer']}",
        f"--initial-advertise-peer-urls={urls['peer']}",
        f"--advertise-client-urls={urls['client']}",
        *(f"--listen-{side}-urls={url}" for side, url in urls.items()),
    ]
    etcd = servers.Server(line, port, folder / "etcd.log")
    server = ApiServer(folder, etcd)
    try:
        etcd.start()
        server.start()
        for level in ("baseline", "restricted"):
            metadata = {"name": level, "labels": {"pod-security.kubernetes.io/enforce": level}}
            assert not server.create(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
            )
        yield server
    finally:
        server.kill()
        etcd.kill()


@pytest.mark.parametrize("name", manifests.NAMES)
def test_each_object_and_each_pod_that_it_makes_is_admitted(api, name):
    namespace = "restricted" if name in SERVERS else "baseline"
    asked = []
    for manifest in manifests.objects(name):
        asked += [manifest] * (manifest["kind"] != "TFJob") + [*manifests.pods(manifest).values()]
    assert asked
    assert [api.objection(manifest, namespace) for manifest in asked] == [""] * len(asked)


def test_the_server_does_object(api):
    pod = manifests.pods(manifests.objects("workers.yaml")[0])["Chief"]
    assert "violates PodSecurity" in api.objection(pod, "restricted")
    pod["spec"]["volumes"] = []
    assert "volumeMounts[0].name: Not found" in api.objection(pod)
    pod["spec"]["terminationGraceSeconds"] = 1
    assert "unknown field" in api.objection(pod)


@pytest.mark.slow
@pytest.mark.skipif(
    "WEFT_TFJOB_CRD" not in os.environ,
    reason="needs the Training Operator's kubeflow.org_tfjobs.yaml in WEFT_TFJOB_CRD",
)
def test_the_job_fits_the_operator_s_definition(api):
    api.create(yaml.safe_load(Path(os.environ["WEFT_TFJOB_CRD"]).read_text()))
    [job], deadline = manifests.objects("workers.yaml"), time.monotonic() + 30
    while (objection := api.objection(job)) and time.monotonic() < deadline:
        time.sleep(0.2)  # The new kind takes a moment to be served.
    assert not objection
    job["spec"]["runPolicy"]["backOffLimit"] = 1
    assert "unknown field" in api.objection(job)


@pytest.mark.parametrize("name", SERVERS)
def test_the_service_and_the_probes_reach_the_ports_that_the_server_opens(name):
    deployment, service = manifests.objects(name)
    server = manifests.container(name, "server")
    ports = {port["name"]: port["containerPort"] for port in server["ports"]}
    flags = dict(flag.split("=") for flag in server["args"] if "port=" in flag)
    assert {"rest" if "rest" in flag else "grpc": int(flags[flag]) for flag in flags} == ports
    assert {port["targetPort"] for port in service["spec"]["ports"]} == ports.keys()
    assert service["spec"]["selector"] == deployment["spec"]["template"]["metadata"]["labels"]
    for probe in ("startupProbe", "readinessProbe"):
        assert server[probe]["httpGet"]["port"] == "rest"
