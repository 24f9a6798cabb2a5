"""Reads the manifests in kubeflow/."""

import yaml

from tests import toy

FOLDER = toy.ROOT / "kubeflow"
NAMES = sorted(path.name for path in FOLDER.glob("*.yaml"))


def objects(name):
    return list(yaml.safe_load_all((FOLDER / name).read_text()))


def pods(manifest):
    """Returns the pods that a controller makes of an object, by their role."""
    spec = manifest.get("spec", {})
    roles = {"server": spec} if manifest["kind"] == "Deployment" else spec.get("tfReplicaSpecs", {})
    made = {}
    for role, replica in roles.items():
        # The Training Operator restarts by exit code itself, and tells Kubernetes not to.
        policy = replica.get("restartPolicy", "Always").replace("ExitCode", "Never")
        made[role] = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": replica["template"]["metadata"] | {"name": role.lower()},
            "spec": replica["template"]["spec"] | {"restartPolicy": policy},
        }
    return made


def container(name, role):
    [only] = pods(objects(name)[0])[role]["spec"]["containers"]
    return only
