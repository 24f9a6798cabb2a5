"""Sends requests to the real `tensorflow_model_server`."""

import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grpc
import tensorflow as tf
from tensorflow_serving.apis import (
    get_model_status_pb2,
    model_service_pb2_grpc,
    prediction_service_pb2_grpc,
)

from components.serving.tensors import Arrays
from components.serving.warmup import predict_request
from schemas.errors import RunError

PROGRAM = "tensorflow_model_server"
_NAME = "candidate"
_State = get_model_status_pb2.ModelVersionStatus


def ask_stock_server(
    base: Path, questions: Sequence[tuple[str, Arrays]], seconds: float
) -> list[Arrays | str]:
    """Starts the server on the versions in `base`, and sends it each (signature, feeds) pair.

    Returns:
        Each request's outputs, or its error message.

    Raises:
        RunError: If the server exits, or does not load the model within `seconds`.
    """
    # Use a Unix socket: on a port, anyone on the network could tell the server to load a model.
    socket, log = base.parent / "grpc", base.parent / "server.log"
    line = [PROGRAM, "--port=0", f"--grpc_socket_path={socket}", "--max_num_load_retries=0"]
    line += [f"--model_name={_NAME}", f"--model_base_path={base}"]
    options = [("grpc.max_receive_message_length", -1), ("grpc.max_reconnect_backoff_ms", 500)]
    with (
        log.open("wb") as output,
        subprocess.Popen(line, stdout=output, stderr=output) as server,
        grpc.insecure_channel(f"unix:{socket}", options) as channel,
    ):
        try:
            _await_model(server, channel, log, seconds)
            stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
            return [_ask(stub, *question, seconds) for question in questions]
        finally:
            server.kill()


def last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2]


def _await_model(server: subprocess.Popen, channel: Any, log: Path, seconds: float) -> None:
    stub = model_service_pb2_grpc.ModelServiceStub(channel)
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": _NAME})
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if server.poll() is not None:
            raise RunError(f"it ended with code {server.returncode}: {last_line(log)}")
        try:
            found = stub.GetModelStatus(request, timeout=seconds).model_version_status
        except grpc.RpcError:
            found = []  # The server listens only after it has tried to load the model.
        for version in found:
            if version.state == _State.AVAILABLE:
                return
            if version.state == _State.END:
                raise RunError(version.status.error_message)
        time.sleep(0.1)
    raise RunError(f"it had not loaded the export after {seconds:g} seconds")


def _ask(stub: Any, signature: str, feeds: Arrays, seconds: float) -> Arrays | str:
    try:
        response = stub.Predict(predict_request(_NAME, signature, feeds), timeout=seconds)
    except grpc.RpcError as error:
        return error.details()
    return {name: tf.make_ndarray(proto) for name, proto in response.outputs.items()}
