"""TensorFlow Serving's gRPC services.

Each method is registered as a stream of raw messages. On the wire that is the same as a unary call,
and it lets the server decide when a message is read and parsed, and how long that may take.
"""

import asyncio
import functools
import time
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.message import DecodeError
from grpc import StatusCode

from components.serving import limits, queries
from components.serving.description import METADATA_FIELDS
from components.serving.errors import RequestError, invalid
from components.serving.monitoring.exchange import Exchange
from components.serving.service import VERSION_HEADER, Models, Service
from components.serving.version import Version
from schemas.errors import unknown
from trainer.io import serving_protos as protos

PREDICTIONS, MODELS = (f"tensorflow.serving.{name}Service" for name in ("Prediction", "Model"))
_METHODS = {
    PREDICTIONS: {
        "Predict": ("predict", protos.predict_pb2.PredictRequest),
        "Classify": ("classify", protos.classification_pb2.ClassificationRequest),
        "Regress": ("regress", protos.regression_pb2.RegressionRequest),
        "MultiInference": ("multi_inference", protos.inference_pb2.MultiInferenceRequest),
        "GetModelMetadata": ("metadata", protos.get_model_metadata_pb2.GetModelMetadataRequest),
    },
    MODELS: {
        "GetModelStatus": ("status", protos.get_model_status_pb2.GetModelStatusRequest),
        "HandleReloadConfigRequest": ("reload_config", None),
    },
}
"""By service and method: the method's name in the metrics, and the type of its request."""
_COPIES = 4
"""An answer is in memory as arrays, as a message, as its bytes, and in gRPC's own buffer."""
_PATIENCE_SECONDS = 2.0
"""How long a message may take to arrive while other calls wait for their turn to be read."""


def grpc_server(watcher: Service | Models) -> grpc.aio.Server:
    options = {
        "grpc.max_receive_message_length": limits.REQUEST_BYTES,
        # By default, a second server would silently share a port that is in use.
        "grpc.so_reuseport": 0,
        # Otherwise the window grows, and a call that waits for its turn is buffered all the same.
        "grpc.http2.bdp_probe": 0,
    }
    server, calls = grpc.aio.server(options=list(options.items())), _Calls(Service.of(watcher))
    for service, methods in _METHODS.items():
        handlers = {
            name: grpc.stream_stream_rpc_method_handler(functools.partial(calls.handle, *method))
            for name, method in methods.items()
        }
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
    return server


class _Calls:
    def __init__(self, service: Service) -> None:
        self._service, self._uploads = service, asyncio.Semaphore(limits.GRPC_UPLOADS)

    async def handle(self, method: str, kind: Any, _: Any, context: Any) -> None:
        client = unquote(context.peer()).partition(":")[2].rpartition(":")[0].strip("[]")
        with self._service.exchange("grpc", client) as exchange:
            exchange.method = method
            try:
                await self._answer(exchange, kind, context)
                return
            except asyncio.TimeoutError:
                exchange.code, message = StatusCode.DEADLINE_EXCEEDED, limits.TOO_SLOW
            except Exception as error:
                message = str(self._service.failure(exchange, error))
        await context.abort(exchange.code, message)

    async def _answer(self, exchange: Exchange, kind: Any, context: Any) -> None:
        service = self._service
        if kind is None:
            # Supporting this would let any client make the server load and run any folder.
            message = "A client cannot change what is served. Edit the server's models.config."
            raise RequestError(StatusCode.UNIMPLEMENTED, message)
        body = await self._read(context)
        exchange.request_bytes = len(body)
        with service.bodies.hold(len(body)):
            await service.loaded.wait()
            found = await service.converter.run(len(body), self._parse, exchange, kind, body)
            del body
        if isinstance(found, bytes):
            return await _write(context, exchange, found)
        version, query = found
        async with service.answering(exchange, version, query.runs, _COPIES) as outputs:
            size = sum(values.nbytes for own in outputs for values in own.values())
            response = await service.converter.run(
                size, lambda: query.respond(*outputs).SerializeToString()
            )
            return await _write(context, exchange, response)

    async def _read(self, context: Any) -> bytes:
        async with self._uploads:
            reading, start = asyncio.ensure_future(context.read()), time.monotonic()
            try:
                patience = min(_PATIENCE_SECONDS, limits.TRANSFER_SECONDS)
                while not (await asyncio.wait([reading], timeout=patience))[0]:
                    is_late = time.monotonic() - start >= limits.TRANSFER_SECONDS
                    if is_late or self._uploads.locked():
                        raise asyncio.TimeoutError
            finally:
                reading.cancel()
        if not isinstance(body := reading.result(), bytes):
            # gRPC has already told the client of a message that is too large.
            raise RequestError(StatusCode.RESOURCE_EXHAUSTED, "No message of a legal size came.")
        return body

    def _parse(
        self, exchange: Exchange, kind: Any, body: bytes
    ) -> bytes | tuple[Version, queries.Query]:
        """Returns the query in a message or, if that needs no model run, the response."""
        try:
            request = kind.FromString(body)
        except (DecodeError, UnicodeError):
            raise invalid(f"The message is no {kind.DESCRIPTOR.name}.") from None
        if exchange.method == "multi_inference" and not request.tasks:
            raise invalid("The request has no tasks.")
        spec = (request.tasks[0] if exchange.method == "multi_inference" else request).model_spec
        if exchange.method == "metadata":
            for field in request.metadata_field or [""]:
                if field not in METADATA_FIELDS:
                    raise invalid(unknown("metadata_field", field, METADATA_FIELDS))
        if exchange.method == "status":
            return self._service.watcher(exchange, spec).status(spec).SerializeToString()
        version = self._service.version(exchange, spec)
        if exchange.method == "metadata":
            return version.metadata(set(request.metadata_field)).SerializeToString()
        return version, getattr(queries, exchange.method)(version, request)


async def _write(context: Any, exchange: Exchange, response: bytes) -> None:
    if exchange.version is not None:
        await context.send_initial_metadata([(VERSION_HEADER.lower(), str(exchange.version))])
    await asyncio.wait_for(context.write(response), limits.TRANSFER_SECONDS)
