"""Why TensorFlow sees no GPU. The dynamic loader is real, and the driver is a stand-in in C."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

from schemas.errors import InputError
from schemas.sections.runtime import Hardware
from trainer import cuda, progress
from trainer.io.source_files import ROOT
from trainer.training.distribution import devices, gpus

LIBRARIES = cuda.required_libraries(tf.sysconfig.get_build_info().get("cudnn_version", "9"))
HAS_EXTRA = importlib.util.find_spec("nvidia") is not None
without_extra = pytest.mark.skipif(HAS_EXTRA, reason="NVIDIA's own libraries would be found")
pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def build(path, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    source = Path(__file__).with_name("stand_in_driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", path, source], check=True)


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    build(folder / "libcuda.so.1")
    shutil.copy(folder / "libcuda.so.1", folder / "libnvidia-ml.so.1")
    return folder


def plug_in(machine, address, vendor="0x10de", kind="0x030200"):
    (device := machine / "pci" / address).mkdir(parents=True)
    (device / "vendor").write_text(f"{vendor}\n")
    (device / "class").write_text(f"{kind}\n")


@pytest.fixture
def machine(tmp_path, monkeypatch, driver):
    """A machine with one GPU, its driver and all libraries, in which TensorFlow sees nothing."""
    plug_in(tmp_path, "0000:00:04.0")
    plug_in(tmp_path, "0000:00:04.1", kind="0x040300")  # The card's sound device.
    plug_in(tmp_path, "0000:00:02.0", vendor="0x8086", kind="0x030000")
    (tmp_path / "proc/gpus/0000:00:04.0").mkdir(parents=True)
    (tmp_path / "proc/gpus/0000:00:04.0/information").write_text("Model: \t\t NVIDIA L4\nIRQ: 11\n")
    for folder, name in LIBRARIES:
        (tmp_path / "nvidia" / folder / "lib").mkdir(parents=True, exist_ok=True)
        shutil.copy(driver / "libcuda.so.1", tmp_path / "nvidia" / folder / "lib" / name)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(gpus, "_PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(gpus, "_KERNEL_MODULE", tmp_path / "proc")
    monkeypatch.setattr(gpus, "_GKE_DRIVER", tmp_path / "gke")
    monkeypatch.setattr(gpus, "_MANAGEMENT_LIBRARY", str(driver / "libnvidia-ml.so.1"))
    monkeypatch.setattr(cuda, "DRIVER", str(driver / "libcuda.so.1"))
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    for name in ("CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


def warnings_of(hardware):
    events = []
    with progress.intercepted(events.append):
        devices.check_devices(hardware)
    return [event.text for event in events]


@without_extra
@pytest.mark.parametrize(
    ("variables", "reason", "is_fault"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "CUDA_VISIBLE_DEVICES is ''", False),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, "CUDA_VISIBLE_DEVICES is '-1'", False),
        ({"CUDA_VISIBLE_DEVICES": "3"}, "CUDA_VISIBLE_DEVICES is '3'", True),
        ({"STAND_IN_CUDA": "11080"}, "supports CUDA 11.8, and TensorFlow needs CUDA 12", True),
        ({"STAND_IN_STATUS": "803"}, "answers CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", True),
        ({"STAND_IN_STATUS": "803", "CUDA_VISIBLE_DEVICES": "0"}, "DRIVER_MISMATCH", True),
        ({"CUDA_VISIBLE_DEVICES": "0"}, "too old or too small", True),
    ],
)
def test_the_driver_s_answer_is_explained(machine, monkeypatch, variables, reason, is_fault):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    found = gpus.survey_gpus()
    assert (found.installed, found.seen) == (["NVIDIA L4 at 0000:00:04.0"], [])
    assert reason in found.reason
    assert found.is_fault == is_fault == bool(warnings_of(Hardware()))


@without_extra
def test_each_missing_part_is_named_in_turn(machine, monkeypatch):
    monkeypatch.setattr(gpus, "_MANAGEMENT_LIBRARY", "libabsent.so")
    assert "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in gpus.survey_gpus().reason
    (machine / "other").mkdir()
    (machine / "other/libcufft.so.11").write_text("damaged")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(machine / "other"))
    assert f"libcufft.so.11 does not load ({machine}/other" in gpus.survey_gpus().reason
    monkeypatch.setattr(cuda, "required_libraries", lambda version: [("absent", "libabsent.so")])
    assert "libabsent.so is missing. Install Weft's GPU extra" in gpus.survey_gpus().reason
    monkeypatch.setattr(cuda, "DRIVER", "libabsent.so")
    found = gpus.survey_gpus()
    assert found.cuda is None
    assert "driver does not load" in found.reason
    assert "--gpus all" in found.reason
    (machine / "gke").mkdir()
    (machine / "gke/libabsent.so").touch()
    assert "add that folder to LD_LIBRARY_PATH" in gpus.survey_gpus().reason


def test_a_container_with_one_of_two_gpus_is_no_fault(machine, monkeypatch):
    plug_in(machine, "0000:00:05.0")
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [kind])
    monkeypatch.setattr(gpus, "_describe", str)
    found = gpus.survey_gpus()
    assert (len(found.installed), found.cuda, found.is_fault) == (2, "12.4", False)
    assert "gives this process 1 GPU" in found.reason


def test_only_a_silent_fallback_is_warned_of(machine, monkeypatch):
    monkeypatch.setattr(cuda, "DRIVER", "libabsent.so")
    [warning] = warnings_of(Hardware())
    assert "does not see this machine's 1 GPU. NVIDIA's driver does not load" in warning
    assert not warnings_of(Hardware(device="cpu"))
    with pytest.raises(InputError, match=r"sees no GPU\. NVIDIA's driver does not load"):
        warnings_of(Hardware(device="gpu"))
    shutil.rmtree(machine / "pci")
    assert not warnings_of(Hardware())
    assert gpus.survey_gpus() == gpus.GpuSurvey([], [], None, None, False)


def python(code, libraries, *path):
    variables = {"LD_LIBRARY_PATH": str(libraries), "PYTHONPATH": os.pathsep.join(map(str, path))}
    ran = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, text=True, capture_output=True
    )
    return ran.stdout.strip() or ran.stderr


@without_extra
@pytest.mark.parametrize(
    ("imports", "has_driver", "is_loaded"),
    [
        ("trainer, tensorflow", True, True),
        ("tensorflow, trainer", True, True),
        ("tensorflow", True, False),
        ("trainer", True, False),
        ("trainer, tensorflow", False, False),
    ],
)
def test_cusolver_is_loaded_only_beside_tensorflow(
    tmp_path, driver, imports, has_driver, is_loaded
):
    if not has_driver and gpus._load_error(cuda.DRIVER) is None:
        pytest.skip("this machine has a driver")
    build(tmp_path / "nvidia/cusolver/lib/libcusolver.so.11", "-Wl,-soname,libcusolver.so.11")
    (tmp_path / "tensorflow.py").touch()
    code = (
        f"import ctypes, os, {imports}; ctypes.CDLL('libcusolver.so.11', os.RTLD_NOLOAD); print(1)"
    )
    assert (python(code, driver if has_driver else "", tmp_path, ROOT) == "1") == is_loaded


@pytest.mark.slow
@pytest.mark.skipif(not HAS_EXTRA, reason="needs the gpu extra")
def test_with_the_extra_tensorflow_loads_its_libraries_and_lists_the_gpu(driver):
    code = "from trainer.training.distribution.gpus import survey_gpus; print(survey_gpus().seen)"
    assert python(code, driver, ROOT) == "['Stand-in (compute capability 8.0)']"
