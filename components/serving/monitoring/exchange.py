"""The facts about one request that the metrics and the access log use."""

import time
from dataclasses import dataclass, field

from grpc import StatusCode


@dataclass
class Exchange:
    """Each name in it is the server's own, and is empty until the request is known to mean it.

    So a client can put no text into a log, and cannot multiply the metrics' series.
    """

    protocol: str
    client: str
    method: str = ""
    model: str = ""
    version: int | None = None
    signature: str = ""
    rows: int = 0
    request_bytes: int = 0
    code: StatusCode = StatusCode.OK
    seconds: float = 0.0
    started: float = field(default_factory=time.perf_counter)
