"""Starts and stops the REST and gRPC servers."""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator

from aiohttp import web
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from components.serving import limits
from components.serving import rpc as grpc_api
from components.serving.monitoring.monitor import Monitor
from components.serving.ports import address_of
from components.serving.rest import application
from components.serving.service import Models, Service

_Health = health_pb2.HealthCheckResponse


@contextlib.asynccontextmanager
async def serving(
    watcher: Models, rest: socket.socket, rpc: socket.socket, monitor: Monitor | None = None
) -> AsyncIterator[None]:
    """Serves on the two listening sockets. On exit, it lets open requests finish.

    The block begins once the models are loaded. Until then the server is live and not ready.

    Args:
        watcher: One model's `Watcher`, or a `ModelSet`.
        rest: The socket for REST, metrics and health.
        rpc: The socket for gRPC.
        monitor: By default one that keeps metrics, and no log or record.
    """
    service, checks = Service(watcher, monitor), health.aio.HealthServicer()
    await checks.set("", _Health.NOT_SERVING)

    # gRPC cannot take over an existing socket, so this one only served to reserve the port.
    server, address = grpc_api.grpc_server(service), address_of(rpc)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    rpc.close()
    server.add_insecure_port(address)
    await server.start()

    options = {"access_log": None, "handler_cancellation": True, "shutdown_timeout": 2}
    runner = web.AppRunner(application(service), **options)  # type: ignore[arg-type]
    await runner.setup()
    site = web.SockSite(runner, rest, backlog=socket.SOMAXCONN)
    await site.start()
    tasks = []
    try:
        await watcher.start()
        service.loaded.set()
        names = await _set_health(service, checks, set())
        tasks = [
            asyncio.create_task(own) for own in (watcher.watch(), _follow(service, checks, names))
        ]
        yield
    finally:
        service.is_stopping = True
        for task in tasks:
            task.cancel()
        await checks.enter_graceful_shutdown()
        await site.stop()
        stopping = asyncio.create_task(server.stop(limits.GRACE_SECONDS))
        await _finish_requests(service)
        # A client that watches the server's health would keep its call open for the whole grace.
        await asyncio.gather(server.stop(1), stopping, runner.cleanup())
        service.monitor.close()


async def _set_health(
    service: Service, checks: health.aio.HealthServicer, old: set[str]
) -> set[str]:
    """Marks the services and each model as serving, and the rest of `old` as not."""
    names = {"", grpc_api.PREDICTIONS, grpc_api.MODELS}
    names |= {watcher.name for watcher in service.models.watchers}
    for name in names ^ old:
        await checks.set(name, _Health.SERVING if name in names else _Health.NOT_SERVING)
    return names


async def _follow(service: Service, checks: health.aio.HealthServicer, names: set[str]) -> None:
    """Keeps the health service and the metrics in step with the models."""
    while True:
        await asyncio.sleep(1)
        names = await _set_health(service, checks, names)
        service.update_metrics()


async def _finish_requests(service: Service) -> None:
    """Waits for open requests. aiohttp's own shutdown would drop one that is still arriving."""
    deadline = time.monotonic() + limits.GRACE_SECONDS * service.loaded.is_set()
    while service.open_requests and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
