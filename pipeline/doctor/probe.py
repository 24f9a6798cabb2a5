"""Tries TensorFlow and TFX in another process, which a CPU without AVX or a bad driver may kill."""

import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict

from pipeline.doctor.findings import Finding, Status, guarded
from schemas.sections.runtime import Hardware
from trainer.environment import set_defaults

_SECONDS = 180
_PREFIX = "finding "


def tensorflow(hardware: Hardware) -> Iterator[Finding]:
    """Yields what the other process found, and a fault if it did not get to its end."""
    # In the current folder, a user's own `pipeline.py` would hide Weft's package.
    with tempfile.TemporaryDirectory() as empty:
        line = [sys.executable, "-m", __name__, hardware.model_dump_json()]
        done = subprocess.run(
            line, cwd=empty, capture_output=True, text=True, errors="replace", timeout=_SECONDS
        )
    for printed in done.stdout.splitlines():
        if printed.startswith(_PREFIX):
            yield Finding(**json.loads(printed.removeprefix(_PREFIX)))
    if done.returncode == -signal.SIGILL:
        text = "dies of an illegal instruction. It needs a CPU with AVX, in an emulator too."
        yield Finding("TensorFlow", "fault", text)
    elif done.returncode:
        end = "\n".join(done.stderr.splitlines()[-5:])
        yield Finding(
            "TensorFlow", "fault", f"ends its process with code {done.returncode}.\n{end}"
        )


def _computing() -> Iterator[Finding]:
    import tensorflow as tf
    import tensorflow_text

    words = tensorflow_text.WhitespaceTokenizer().tokenize("a b c")
    ones = tf.ones([tf.size(words)] * 2)
    if (total := float(tf.reduce_sum(ones @ ones))) != 27:
        yield Finding("TensorFlow", "fault", f"computes {total} where 27 is right.")
    else:
        yield Finding("TensorFlow", "ok", "tokenises and computes")


def _steps() -> Iterator[Finding]:
    import pipeline.graph.build  # noqa: F401

    yield Finding("Steps", "ok", "TFX, Beam and Weft's components import")


def devices(hardware: Hardware) -> Iterator[Finding]:
    """Yields what TensorFlow sees in this process. It raises if `hardware` asks for more."""
    from trainer.training.distribution.devices import device_kind
    from trainer.training.distribution.gpus import survey_gpus

    gpus = survey_gpus()
    lines = ["the CPU, and no NVIDIA GPU"]
    if gpus.installed or gpus.seen:
        lines = [f"the machine has {'; '.join(gpus.installed) or 'no NVIDIA GPU on its bus'}"]
        lines += [f"the driver supports CUDA {gpus.cuda}"] if gpus.cuda else []
        lines += [f"TensorFlow sees {'; '.join(gpus.seen) or 'no GPU'}", gpus.reason or ""]
    status: Status = "warning" if gpus.reason else "ok"
    is_needed = hardware.device in ("auto", "gpu")
    yield Finding("Devices", "fault" if gpus.is_fault and is_needed else status, "\n".join(lines))
    if device_kind(hardware) == "TPU":
        yield Finding("Devices", "info", "the TPU is not tried, since one process at a time has it")


if __name__ == "__main__":
    set_defaults()
    asked = Hardware.model_validate_json(sys.argv[1])
    checks = {"TensorFlow": _computing, "Devices": lambda: devices(asked), "Steps": _steps}
    for name, check in checks.items():
        for finding in guarded(name, check):
            print(_PREFIX + json.dumps(asdict(finding)), flush=True)
