"""The commands of workers.yaml through preemptions, restarted by the Training Operator's rules."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests import servers, toy
from tests.kubeflow import manifests

pytestmark = pytest.mark.slow
[JOB] = manifests.objects("workers.yaml")
TRAIN = {"steps": 150, "batch_size": 16, "learning_rate": 3e-3, "precision": "float32"}


class Pod:
    """A process group with a disk of its own."""

    def __init__(self, folder, role, cluster):
        self.disk, self.log, self.restarts = folder / role, folder / f"{role}.log", 0
        self.policy = JOB["spec"]["tfReplicaSpecs"][role]["restartPolicy"]
        container = manifests.container("workers.yaml", role)
        places = {"/tmp/work": self.disk, "/data": folder / "data", "=gpu": "=cpu"}
        self._line = [*container.get("command", ["weft"]), *container["args"]]
        for theirs, ours in places.items():
            self._line = [part.replace(theirs, str(ours)) for part in self._line]
        config = {"cluster": cluster, "task": {"type": role.lower(), "index": 0}}
        self._variables = {
            "TF_CONFIG": json.dumps(config | {"environment": "cloud"}),
            "PATH": os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"],
        }
        self._start()

    def _start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._line, env=os.environ | self._variables, stderr=log, start_new_session=True
            )

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def reconcile(self):
        """Restarts the pod if its policy says so. Returns its exit code once it is done."""
        if (code := self.process.poll()) is None:
            return None
        if self.policy == "ExitCode" and 0 <= code < 128:
            return code
        self.kill()
        shutil.rmtree(self.disk, ignore_errors=True)
        self.restarts += 1
        self._start()
        return None


def test_the_job_outlives_the_preemption_of_each_pod(tmp_path):
    spec = toy.project(
        tmp_path / "data", train=TRAIN | {"patience": 0}, runtime={"checkpoint_seconds": 0.5}
    )
    spec.rename(spec.with_name("tickets.yaml"))
    cluster = {role: [f"127.0.0.1:{servers.free_port()}"] for role in ("chief", "worker")}
    chief, worker = Pod(tmp_path, "Chief", cluster), Pod(tmp_path, "Worker", cluster)
    # When the chief prints the words: a worker is drained, its node is lost, the chief is drained.
    preemptions = [
        ("step 30/", lambda: worker.process.terminate()),
        ("step 90/", worker.kill),
        ("✓ Trainer", lambda: chief.process.terminate()),
    ]
    deadline = time.monotonic() + 1500
    try:
        while (code := chief.reconcile()) is None:
            worker.reconcile()
            said = chief.log.read_text()
            if preemptions and preemptions[0][0] in said:
                preemptions.pop(0)[1]()
            assert worker.restarts < JOB["spec"]["runPolicy"]["backoffLimit"], said
            assert time.monotonic() < deadline, said
            time.sleep(0.1)
    finally:
        chief.kill()
        worker.kill()
    said = chief.log.read_text()
    assert (code, preemptions) == (0, []), said
    assert said.count("resuming after step") >= 2
    assert set(re.findall(r"✗ (\w+)", said + worker.log.read_text())) == {"Trainer"}
    assert (tmp_path / "data/serving/toy/1/saved_model.pb").exists()
