"""TensorFlow Serving's gRPC services."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from components.serving import limits
from components.serving.errors import RequestError, invalid
from components.serving.version import METADATA_FIELDS
from components.serving.watcher import Watcher
from schemas.errors import unknown
from trainer.io.serving_protos import model_service_pb2_grpc, prediction_service_pb2_grpc


def grpc_server(watcher: Watcher) -> grpc.aio.Server:
    options = {
        "grpc.max_receive_message_length": limits.REQUEST_BYTES,
        # By default, a second server would silently share a port that is in use.
        "grpc.so_reuseport": 0,
    }
    server, services = grpc.aio.server(options=list(options.items())), _Services(watcher)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, server)
    return server


def _method(answer: Callable[[Any, Any], Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    @functools.wraps(answer)
    async def handle(self: "_Services", request: Any, context: grpc.aio.ServicerContext) -> Any:
        try:
            return await answer(self, request)
        except Exception as error:
            failure = RequestError.of(error)
        if failure.code == grpc.StatusCode.INTERNAL:
            self.watcher.report(f"A request failed: {failure}")
        return await context.abort(failure.code, str(failure))

    return handle


class _Services(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher

    @_method
    async def Predict(self, request: Any) -> Any:
        return await self.watcher.find(request.model_spec).predict(request)

    @_method
    async def Classify(self, request: Any) -> Any:
        return await self.watcher.find(request.model_spec).classify(request)

    @_method
    async def Regress(self, request: Any) -> Any:
        return await self.watcher.find(request.model_spec).regress(request)

    @_method
    async def MultiInference(self, request: Any) -> Any:
        if not request.tasks:
            raise invalid("The request has no tasks.")
        return await self.watcher.find(request.tasks[0].model_spec).multi_inference(request)

    @_method
    async def GetModelMetadata(self, request: Any) -> Any:
        for field in request.metadata_field or [""]:
            if field not in METADATA_FIELDS:
                raise invalid(unknown("metadata_field", field, METADATA_FIELDS))
        return self.watcher.find(request.model_spec).metadata(request.metadata_field)

    @_method
    async def GetModelStatus(self, request: Any) -> Any:
        return self.watcher.status(request.model_spec)

    @_method
    async def HandleReloadConfigRequest(self, request: Any) -> Any:
        # Supporting this would let any client make the server load and run any folder.
        message = "This server watches one folder. To serve another, restart it with that one."
        raise RequestError(grpc.StatusCode.UNIMPLEMENTED, message)
