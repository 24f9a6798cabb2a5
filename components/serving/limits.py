"""The server's limits on requests and its queue. docs/serving.md states the same figures."""

from components.serving.errors import invalid

REQUEST_BYTES = 4 << 20
REQUEST_ROWS = 1024
BATCH_ROWS = 64
QUEUE_BYTES = 16 * REQUEST_BYTES
QUEUE_ROWS = 4 * REQUEST_ROWS
GRACE_SECONDS = 20
"""How long open requests may run after a stop signal. Kubernetes kills after 30 seconds."""

TOO_LARGE = f"The request holds more than {REQUEST_BYTES >> 20} MiB. Split it into smaller ones."


def check_rows(rows: int, most: int = REQUEST_ROWS) -> None:
    if rows > most:
        raise invalid(f"The request has {rows:,} rows, and the limit is {most:,}. Split it.")


def check_bytes(size: int) -> None:
    """Limits a request's decoded size, since a short message can ask for many repeated values."""
    if size > REQUEST_BYTES:
        raise invalid(TOO_LARGE)
