"""Writes the `models.config` beside the versions, from which TensorFlow Serving can start.

By default that server takes the highest numbered folder, whole or not, and tries no other. A local
folder appears whole. In an object store it cannot, so there the file pins the newest whole version.
"""

import os
import pathlib
import re
import uuid

from google.protobuf import text_format

from components.versions import layout
from schemas.errors import RunError, StoreError
from trainer.io import storage
from trainer.io.serving_protos import model_server_config_pb2
from trainer.io.stores import objects

FILE = "models.config"
_ATTEMPTS = 20
_MARK = "# moved by Weft"
_PIN = re.compile(rb"(?m)^([^#\n]*\bversions: *)([0-9]+)(?=[^#0-9\n]*%s)" % _MARK.encode())
_HEADING = """\
# Start TensorFlow Serving with --model_config_file_poll_wait_seconds, or it stays on one version.
# Each push and rollback changes the marked number, and nothing else. Remove the mark to stop that.
"""


def model_name(base: str) -> str:
    """Returns the name under which a server offers the versions in `base`."""
    return os.path.basename(base.rstrip("/"))


def write_local(base: str) -> None:
    """Writes the file unless it exists, since it may hold the user's version policy."""
    path = os.path.join(base, FILE)
    if not storage.exists(path):
        _replace(path, _text(os.path.abspath(base)).encode())


def pin_local(base: str, number: int) -> None:
    """Moves the marked pin, which a local folder has if it is a mounted or copied bucket."""
    path = os.path.join(base, FILE)
    if not os.access(path, os.R_OK):
        return
    try:
        if content := _moved(storage.read_bytes(path), base, number):
            _replace(path, content)
    except OSError as error:
        message = f"{path} cannot be changed: {error.strerror}. Pin version {number} yourself."
        raise RunError(message) from None


def pin(base: str, number: int) -> None:
    """Moves the marked pin in an object store to a whole version, or creates the file.

    A slow push never moves the pin back from a later version. A file without the mark is the
    user's or an earlier release's, and stays as it is: its server may never read it again.
    """
    path = os.path.join(base, FILE)
    for _ in range(_ATTEMPTS):
        # The tag is taken first, so that a change in between fails the write.
        if entry := objects.find(path):
            if not (content := _moved(storage.read_bytes(path), base, number)):
                return
        else:
            text = _text(base.rstrip("/"), number)
            content = (_HEADING + re.sub(r"(?m)^ +versions: .*", rf"\g<0>  {_MARK}", text)).encode()
        if objects.write_if(path, content, entry.tag if entry else None):
            return
    raise StoreError(
        f"{path} still pins an earlier version, since the store refuses each conditional write to "
        f"it. Version {number} is whole. Run again, or pin it yourself."
    )


def warnings(base: str) -> list[str]:
    """Warns if the file in an object store lets a server take a version that is not yet whole."""
    path = os.path.join(base, FILE)
    if not storage.exists(path) or re.search(
        rb"(?m)^[^#\n]*\bspecific\b", storage.read_bytes(path)
    ):
        return []
    return [
        f"{path} pins no version, so a TensorFlow Serving that starts during a push may find half "
        "of one. Give the server --model_config_file_poll_wait_seconds, delete the file and run "
        "again. Weft then keeps it pinned."
    ]


def _moved(content: bytes, base: str, number: int) -> bytes | None:
    """Returns the file with its marked pin at `number`, or None if it is to stay as it is."""
    if not (found := _PIN.search(content)) or (pinned := int(found[2])) == number:
        return None
    if pinned > number and layout.is_export(os.path.join(base, str(pinned))):
        return None
    return _PIN.sub(rb"\g<1>%d" % number, content)


def _replace(path: str, content: bytes) -> None:
    staged = pathlib.Path(f"{path}.{uuid.uuid4().hex}")
    try:
        with storage.create_file(str(staged)) as file:
            file.write(content)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def _text(base: str, pinned: int | None = None) -> str:
    config = model_server_config_pb2.ModelServerConfig()
    entry = config.model_config_list.config.add(
        name=model_name(base), base_path=base, model_platform="tensorflow"
    )
    if pinned is not None:
        entry.model_version_policy.specific.versions.append(pinned)
    return text_format.MessageToString(config, as_utf8=True)
