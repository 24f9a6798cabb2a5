"""The server's limits on requests and its queue. The manual states the same figures."""

from components.serving.errors import invalid

REQUEST_BYTES = 4 << 20
REQUEST_ROWS = 1024
QUEUE_BYTES = 16 * REQUEST_BYTES
QUEUE_ROWS = 4 * REQUEST_ROWS
BODY_BYTES = 32 * REQUEST_BYTES
"""The bodies that are arriving or waiting to be parsed, over all models."""
ANSWER_BYTES = 256 << 20
"""The answers that are being computed or sent, over all models."""
SMALL_BYTES = 16 << 10
SMALL_ROWS = 8
"""Room is kept for requests of at most this size, and large ones are never in their way."""
BATCH_ROWS = 64
BATCH_BYTES = 64 << 10
"""The text in a batch, unless one row has more."""
DOCUMENT_BYTES = 256 << 10
"""A text of which the model reads every word. Its run cannot be split up or interrupted."""
GRPC_UPLOADS = 32
"""The gRPC messages that are read at once. Their sizes are unknown until they have arrived."""
TRANSFER_SECONDS = 30.0
"""How long a client may take to send a request, or to receive the answer."""
GRACE_SECONDS = 20
"""How long open requests may run after a stop signal. Kubernetes kills after 30 seconds."""

TOO_LARGE = f"The request holds more than {REQUEST_BYTES >> 20} MiB. Split it into smaller ones."
TOO_SLOW = "The request did not arrive in time. Send it again."


def check_rows(rows: int, most: int = REQUEST_ROWS) -> None:
    if rows > most:
        raise invalid(f"The request has {rows:,} rows, and the limit is {most:,}. Split it.")


def check_bytes(size: int) -> None:
    """Limits a request's decoded size, since a short message can ask for many repeated values."""
    if size > REQUEST_BYTES:
        raise invalid(TOO_LARGE)


def check_document(size: int) -> None:
    if size > DOCUMENT_BYTES:
        raise invalid(
            f"A text has {size:,} bytes. This model reads all of it, so the limit is "
            f"{DOCUMENT_BYTES >> 10} KiB. Split it into several rows, or use `weft predict`."
        )


def check_answer(size: int, rows: int) -> None:
    if size > ANSWER_BYTES:
        raise invalid(
            f"The answer to these {rows:,} rows would hold more than {ANSWER_BYTES >> 20} MiB. "
            "Split the request."
        )
