"""Starts and stops the REST and gRPC servers for one folder of model versions."""

import asyncio
import contextlib
import socket
import time
from collections.abc import AsyncIterator

from aiohttp import web
from aiohttp.typedefs import Handler

from components.serving import limits
from components.serving.ports import address_of
from components.serving.rest import application
from components.serving.rpc import grpc_server
from components.serving.watcher import Watcher


@contextlib.asynccontextmanager
async def serving(watcher: Watcher, rest: socket.socket, rpc: socket.socket) -> AsyncIterator[None]:
    """Serves on the two listening sockets. On exit, it lets open requests finish."""
    await watcher.start()

    # gRPC cannot take over an existing socket, so this one only served to reserve the port.
    server, address = grpc_server(watcher), address_of(rpc)
    rpc.close()
    server.add_insecure_port(address)
    await server.start()

    app, requests = application(watcher), _OpenRequests()
    app.middlewares.append(requests.track)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=2)
    await runner.setup()
    site = web.SockSite(runner, rest, backlog=socket.SOMAXCONN)
    await site.start()
    watching = asyncio.create_task(watcher.watch())
    try:
        yield
    finally:
        watching.cancel()
        await site.stop()
        await asyncio.gather(requests.finish(), server.stop(limits.GRACE_SECONDS))
        await runner.cleanup()


class _OpenRequests:
    """Tracks open requests, so that shutdown can wait for them.

    aiohttp's own shutdown stops reading, which would drop a request whose body is still arriving.
    """

    def __init__(self) -> None:
        self._count, self._is_stopping = 0, False

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._count += 1
        try:
            response = await handler(request)
        finally:
            self._count -= 1
        if self._is_stopping:
            response.force_close()
        return response

    async def finish(self) -> None:
        self._is_stopping = True
        deadline = time.monotonic() + limits.GRACE_SECONDS
        while self._count and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
