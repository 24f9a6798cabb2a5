"""The error that is returned to a client over either protocol."""

import tensorflow as tf
from grpc import StatusCode

from components.serving.session import reason

# gRPC carries the message in a header, at up to 12 bytes a character, and clients allow 8 KB.
_LONGEST = 600
_CODES = {code.value[0]: code for code in StatusCode}


class RequestError(Exception):
    def __init__(self, code: StatusCode, message: str) -> None:
        # The message may echo a request, and JSON can hold half a surrogate pair.
        super().__init__(message[:_LONGEST].encode(errors="replace").decode())
        self.code = code

    @classmethod
    def of(cls, error: Exception) -> "RequestError":
        """Converts any exception, dropping its traceback, which would keep a model in memory."""
        if isinstance(error, RequestError):
            return cls(error.code, str(error))
        if isinstance(error, tf.errors.OpError):
            return cls(_CODES[error.error_code], reason(error))
        return cls(StatusCode.INTERNAL, reason(error))


def invalid(message: str) -> RequestError:
    return RequestError(StatusCode.INVALID_ARGUMENT, message)
