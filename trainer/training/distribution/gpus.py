"""Compares the machine's NVIDIA GPUs with those that TensorFlow sees, and explains a difference."""

import contextlib
import ctypes
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import tensorflow as tf

from schemas.errors import counted
from trainer import cuda

_PCI_DEVICES = Path("/sys/bus/pci/devices")
_KERNEL_MODULE = Path("/proc/driver/nvidia")
_GKE_DRIVER = Path("/usr/local/nvidia/lib64")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"
_MANAGEMENT_LIBRARY = "libnvidia-ml.so.1"
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_LEAST_CUDA = 12


@dataclass(frozen=True)
class GpuSurvey:
    """The machine's NVIDIA GPUs, and what TensorFlow makes of them."""

    installed: list[str]
    """The machine's GPUs, also those without a driver."""
    seen: list[str]
    """The GPUs that TensorFlow can use."""
    cuda: str | None
    """The newest version of CUDA that the driver supports."""
    reason: str | None
    """Why TensorFlow sees fewer GPUs than are installed, and the remedy."""
    is_fault: bool
    """Whether TensorFlow sees none of the GPUs, although they were not hidden on purpose."""


@dataclass
class _Driver:
    """What the driver's library answers."""

    version: tuple[int, int] | None = None
    devices: list[str] = field(default_factory=list)
    error: str | None = None


def survey_gpus() -> GpuSurvey:
    """Returns the GPUs that the machine has, those that TensorFlow sees, and why they differ."""
    seen = list(map(_describe, tf.config.list_physical_devices("GPU")))
    driver = _ask_driver()
    # Under WSL, a GPU is not on the PCI bus.
    installed = _on_the_bus() or driver.devices
    visible = os.environ.get(_VISIBLE)
    is_hidden = visible is not None and visible.strip() in ("", "-1")
    reason = None
    if len(seen) < len(installed):
        reason = _hidden(visible) if is_hidden else _explain(driver, len(seen), visible)
    version = driver.version and ".".join(map(str, driver.version))
    return GpuSurvey(installed, seen, version, reason, bool(reason) and not (seen or is_hidden))


def _describe(device: tf.config.PhysicalDevice) -> str:
    details = tf.config.experimental.get_device_details(device)
    capability = ".".join(map(str, details.get("compute_capability", ["unknown"])))
    return f"{details.get('device_name', device.name)} (compute capability {capability})"


def _on_the_bus() -> list[str]:
    found = []
    for device in sorted(_PCI_DEVICES.glob("*")):
        with contextlib.suppress(OSError):
            vendor, kind = ((device / name).read_text() for name in ("vendor", "class"))
            if vendor.startswith(_NVIDIA) and kind.startswith(_DISPLAY_CLASS):
                found.append(f"{_model(device.name)} at {device.name}")
    return found


def _model(address: str) -> str:
    with contextlib.suppress(OSError):
        information = (_KERNEL_MODULE / "gpus" / address / "information").read_text()
        if named := re.search(r"^Model:\s*(.+)", information, re.MULTILINE):
            return named[1].strip()
    return "NVIDIA GPU"


def _ask_driver() -> _Driver:
    try:
        library = ctypes.CDLL(cuda.DRIVER)
    except OSError as error:
        return _Driver(error=str(error))
    number, text = ctypes.c_int(), ctypes.c_char_p()
    library.cuDriverGetVersion(ctypes.byref(number))
    driver = _Driver((number.value // 1000, number.value % 1000 // 10))
    if status := library.cuInit(0) or library.cuDeviceGetCount(ctypes.byref(number)):
        library.cuGetErrorName(status, ctypes.byref(text))
        driver.error = text.value.decode() if text.value else f"error {status}"
        return driver
    for ordinal in range(number.value):
        device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        library.cuDeviceGet(ctypes.byref(device), ordinal)
        library.cuDeviceGetName(name, len(name), device)
        driver.devices.append(name.value.decode(errors="replace"))
    return driver


def _explain(driver: _Driver, seen: int, visible: str | None) -> str:
    """Returns the first obstacle on the way from the hardware to TensorFlow."""
    if driver.version is None:
        return _no_driver(driver.error)
    if driver.version[0] < _LEAST_CUDA:
        return (
            f"The driver supports CUDA {driver.version[0]}.{driver.version[1]}, and TensorFlow "
            f"needs CUDA {_LEAST_CUDA}. Install NVIDIA's driver 525 or later."
        )
    shows_no_more = len(driver.devices) <= seen
    if shows_no_more and visible is not None and driver.error in (None, "CUDA_ERROR_NO_DEVICE"):
        return _hidden(visible)
    if driver.error:
        return (
            f"The driver answers {driver.error}. See what `nvidia-smi` says. After an update of "
            "the driver, restart the machine. A container must be given a GPU."
        )
    if shows_no_more:
        return f"The driver gives this process {counted(seen, 'GPU')}, as a container's limit does."
    return (not seen and _missing_library()) or (
        "The driver and the libraries load, but TensorFlow passes over a GPU that is too old or "
        "too small for it. With TF_CPP_MIN_LOG_LEVEL=0 it logs why."
    )


def _hidden(visible: str | None) -> str:
    return f"{_VISIBLE} is {visible!r}, which hides GPUs. Unset it to use them all."


def _no_driver(error: str | None) -> str:
    if (_GKE_DRIVER / cuda.DRIVER).exists():
        remedy = f"It is in {_GKE_DRIVER}, so add that folder to LD_LIBRARY_PATH."
    else:
        remedy = (
            "Install it. A container gets it from `docker run --gpus all`, or on a cluster from "
            "`runtime.device: gpu`."
        )
    return f"NVIDIA's driver does not load ({error}). {remedy}"


def _missing_library() -> str | None:
    build = tf.sysconfig.get_build_info()
    if not build.get("is_cuda_build"):
        return "This build of TensorFlow has no CUDA. Install Weft with the `gpu` extra only."
    for folder, name in cuda.required_libraries(str(build["cudnn_version"]).partition(".")[0]):
        path = cuda.locate(folder, name)
        if error := _load_error(path or name):
            if path is None:
                return f"{name} is missing. Install Weft's GPU extra: `make install EXTRAS=gpu`."
            return (
                f"{name} does not load ({error}). Take other copies of CUDA out of "
                "LD_LIBRARY_PATH, or install Weft's `gpu` extra again."
            )
    # TensorFlow 2.21 gives up without it, and logs nothing.
    if error := _load_error(_MANAGEMENT_LIBRARY):
        return (
            f"The driver's management library does not load ({error}). Install all of the driver. "
            "A container needs NVIDIA_DRIVER_CAPABILITIES=compute,utility."
        )
    return None


def _load_error(library: str) -> str | None:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error)
    return None
