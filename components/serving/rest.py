"""TensorFlow Serving's REST API."""

import asyncio
import re
from typing import Any
from urllib.parse import unquote

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode

from components.serving import json_format, limits
from components.serving.errors import RequestError, invalid
from components.serving.watcher import Watcher
from schemas.errors import quote
from trainer.io.serving_protos import classification_pb2, model_pb2, regression_pb2

_PATH = re.compile(
    r"/v1/models(?:/(?P<name>[^/:]+))?"
    r"(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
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


def application(watcher: Watcher) -> web.Application:
    async def handle(request: web.Request) -> web.Response:
        try:
            return web.json_response(text=await _answer(watcher, request))
        except web.HTTPRequestEntityTooLarge:
            status, message = 413, limits.TOO_LARGE
        except Exception as error:
            failure = RequestError.of(error)
            status, message = _HTTP_STATUS.get(failure.code, 500), str(failure)
            if status == 500:
                watcher.report(f"A request failed: {message}")
        return web.json_response(text=json_format.dumps({"error": message}), status=status)

    app = web.Application(client_max_size=limits.REQUEST_BYTES)
    app.router.add_route("*", "/{path:(?s:.*)}", handle)
    return app


async def _answer(watcher: Watcher, request: web.Request) -> str:
    # Match the raw path, because a model's name may contain an escaped colon.
    path = _PATH.fullmatch(request.rel_url.raw_path)
    if not path or request.method != ("POST" if path["action"].startswith(":") else "GET"):
        is_api = request.path.startswith("/v1/")
        raise RequestError(
            StatusCode.INVALID_ARGUMENT if is_api else StatusCode.NOT_FOUND,
            f"Nothing answers {request.method} {quote(request.path)}. Use GET "
            f"/v1/models/{watcher.name}[/metadata], or POST /v1/models/{watcher.name}:predict.",
        )
    spec = model_pb2.ModelSpec(name=unquote(path["name"] or ""))
    if path["version"]:
        spec.version.value = int(path["version"])
    if path["label"]:
        spec.version_label = unquote(path["label"])

    if not path["action"]:
        return _message(watcher.status(spec))
    if path["action"] == "/metadata":
        return _message(watcher.find(spec).metadata())

    body = json_format.read_body(await _read(request))
    version, name = watcher.find(spec), body["signature_name"]
    signature = version.signature(name)
    if path["action"] == ":predict":
        outputs = await version.answer(name, json_format.read_feeds(body, signature))
        # Use a thread, because formatting a thousand vectors takes most of a second.
        return await asyncio.to_thread(json_format.write_predictions, outputs, "instances" in body)
    fields = {"model_spec": {"signature_name": name}, "input": json_format.read_examples(body)}
    if path["action"] == ":classify":
        response = await version.classify(classification_pb2.ClassificationRequest(**fields))
        return await asyncio.to_thread(json_format.write_classifications, response.result)
    response = await version.regress(regression_pb2.RegressionRequest(**fields))
    return json_format.write_regressions(response.result)


async def _read(request: web.Request) -> bytes:
    """Reads the body. One that is declared too large is rejected before any of it is read."""
    if (length := request.content_length or 0) > limits.REQUEST_BYTES:
        raise web.HTTPRequestEntityTooLarge(limits.REQUEST_BYTES, length)
    try:
        return await request.read()
    except (web.RequestPayloadError, ConnectionError):
        raise invalid("The body is cut short, or not encoded as its headers say.") from None


def _message(message: Any) -> str:
    # The first flag prints default values too. Its name depends on protobuf's version.
    fields = MessageToDict(message, True, True)
    for name, packed in fields.get("metadata", {}).items():
        del packed["@type"]
        fields["metadata"][name] = packed.get("value", packed)  # A packed list is under `value`.
    return json_format.dumps(fields)
