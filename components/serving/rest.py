"""TensorFlow Serving's REST API, and the routes for metrics and health."""

import asyncio
import itertools
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode

from components.serving import json_answers, json_format, limits
from components.serving.budget import Hold
from components.serving.errors import RequestError, invalid
from components.serving.monitoring import metrics
from components.serving.monitoring.exchange import Exchange
from components.serving.service import VERSION_HEADER, Models, Service
from components.versions.layout import LAST_NUMBER
from schemas.errors import quote
from trainer.io.serving_protos import model_pb2

_PATH = re.compile(
    r"/v1/models(?:/(?P<name>[^/:]+))?"
    r"(?:/versions/(?P<version>[0-9]{1,100})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>/metadata|:predict|:classify|:regress|)"
)
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.UNAUTHENTICATED: 401,
    StatusCode.PERMISSION_DENIED: 403,
    StatusCode.NOT_FOUND: 404,
    StatusCode.ALREADY_EXISTS: 409,
    StatusCode.ABORTED: 409,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.CANCELLED: 499,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}
_WHOLE_BYTES = 1 << 18
"""A larger answer is formatted while it is sent, so its text is never in memory as a whole."""


def application(watcher: Service | Models) -> web.Application:
    service = Service.of(watcher)

    async def handle(request: web.Request) -> web.StreamResponse:
        with service.exchange("rest", request.remote or "") as exchange:
            call = _Call(service, request, exchange)
            try:
                return await call.answer()
            except web.HTTPRequestEntityTooLarge:
                exchange.code = StatusCode.RESOURCE_EXHAUSTED
                return call.error(413, limits.TOO_LARGE)
            except asyncio.TimeoutError:
                exchange.code = StatusCode.DEADLINE_EXCEEDED
                return call.error(408, limits.TOO_SLOW)
            except Exception as error:
                failure = service.failure(exchange, error)
                return call.error(_HTTP_STATUS.get(failure.code, 500), str(failure))

    async def metrics_page(_: web.Request) -> web.Response:
        service.update_metrics()
        page = await asyncio.to_thread(service.monitor.metrics.page)
        return web.Response(body=page, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def live(_: web.Request) -> web.Response:
        return web.json_response({"live": True})

    async def ready(_: web.Request) -> web.Response:
        return web.json_response(
            {"ready": service.is_ready}, status=200 if service.is_ready else 503
        )

    app = web.Application()
    app.router.add_get(metrics.PATH, metrics_page)
    app.router.add_get("/livez", live)
    app.router.add_get("/readyz", ready)
    app.router.add_route("*", "/{path:(?s:.*)}", handle)
    return app


class _Call:
    """One request to the API."""

    def __init__(self, service: Service, request: web.Request, exchange: Exchange) -> None:
        self._service, self._request, self._exchange = service, request, exchange
        self._stream: web.StreamResponse | None = None

    async def answer(self) -> web.StreamResponse:
        service, exchange = self._service, self._exchange
        spec = self._route()
        await service.loaded.wait()
        if exchange.method == "status":
            return self._whole(_message(service.watcher(exchange, spec).status(spec)))
        if exchange.method == "metadata":
            return self._whole(_message(service.version(exchange, spec).metadata()))

        with service.bodies.hold() as hold:
            service.watcher(exchange, spec)
            body = await self._read(hold)
            version = service.version(exchange, spec)
            query = await service.converter.run(
                len(body), json_format.read_query, version, exchange.method, body
            )
            del body
        async with service.answering(exchange, version, query.runs) as outputs:
            return await self._send(query.respond(*outputs))

    def error(self, status: int, message: str) -> web.StreamResponse:
        if self._stream:
            # Part of the answer has gone out, so only a broken connection can say that it failed.
            if self._request.transport:
                self._request.transport.abort()
            return self._stream
        response = self._whole(json_answers.dumps({"error": message}).encode(), status)
        if status == 503:
            response.headers["Retry-After"] = "1"
        if status == 408:
            response.force_close()
        return response

    def _route(self) -> Any:
        """Notes the request's method, and returns the `ModelSpec` that its path stands for."""
        request = self._request
        # Match the raw path, because a model's name may contain an escaped colon.
        path = _PATH.fullmatch(request.rel_url.raw_path)
        if not path or request.method != ("POST" if path["action"].startswith(":") else "GET"):
            watchers = self._service.models.watchers
            name = watchers[0].name if len(watchers) == 1 else "NAME"
            is_api = request.path.startswith("/v1/")
            raise RequestError(
                StatusCode.INVALID_ARGUMENT if is_api else StatusCode.NOT_FOUND,
                f"Nothing answers {request.method} {quote(request.path)}. Use GET "
                f"/v1/models/{name}[/metadata], or POST /v1/models/{name}:predict.",
            )
        self._exchange.method = path["action"][1:] or "status"
        spec = model_pb2.ModelSpec(name=unquote(path["name"] or ""))
        if path["version"]:
            if int(path["version"]) > LAST_NUMBER:
                raise invalid(f"A version's number is at most {LAST_NUMBER}.")
            spec.version.value = int(path["version"])
        if path["label"]:
            spec.version_label = unquote(path["label"])
        return spec

    async def _read(self, hold: Hold) -> bytearray:
        """Reads the body. One that is declared too large is rejected before any of it is read."""
        body = bytearray()

        def admit(size: int) -> None:
            if size > limits.REQUEST_BYTES:
                raise web.HTTPRequestEntityTooLarge(limits.REQUEST_BYTES, size)
            hold.grow_to(size)

        async def read() -> None:
            while piece := await self._request.content.readany():
                admit(len(body) + len(piece))
                body.extend(piece)

        admit(self._request.content_length or 0)
        try:
            # A small body has mostly arrived with its headers, and then needs no timer.
            has_arrived = self._request.content.is_eof()
            await (read() if has_arrived else asyncio.wait_for(read(), limits.TRANSFER_SECONDS))
        except (web.RequestPayloadError, ConnectionError):
            raise invalid("The body is cut short, or not encoded as its headers say.") from None
        self._exchange.request_bytes = len(body)
        return body

    async def _send(self, pieces: Iterator[bytes]) -> web.StreamResponse:
        head = bytearray()
        for piece in pieces:
            head.extend(piece)
            if len(head) > _WHOLE_BYTES:
                break
        else:
            return self._whole(bytes(head))
        stream = self._stream = self._with_headers(web.StreamResponse())

        async def write() -> None:
            await stream.prepare(self._request)
            for piece in itertools.chain([bytes(head)], pieces):
                await stream.write(piece)
                await asyncio.sleep(0)
            await stream.write_eof()

        try:
            await asyncio.wait_for(write(), limits.TRANSFER_SECONDS)
        except ConnectionError:
            raise RequestError(StatusCode.CANCELLED, "The client has left.") from None
        return stream

    def _whole(self, body: bytes, status: int = 200) -> web.StreamResponse:
        return self._with_headers(web.Response(body=body, status=status))

    def _with_headers(self, response: web.StreamResponse) -> web.StreamResponse:
        response.headers["Content-Type"] = "application/json; charset=utf-8"
        if self._exchange.version is not None:
            response.headers[VERSION_HEADER] = str(self._exchange.version)
        if self._service.is_stopping:
            response.force_close()
        return response


def _message(message: Any) -> bytes:
    # The first flag prints default values too. Its name depends on protobuf's version.
    fields = MessageToDict(message, True, True)
    for name, packed in fields.get("metadata", {}).items():
        del packed["@type"]
        fields["metadata"][name] = packed.get("value", packed)  # A packed list is under `value`.
    return json_answers.dumps(fields).encode()
