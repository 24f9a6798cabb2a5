"""The error that is returned to a client over either protocol."""

from grpc import StatusCode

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
        if _is_from_tensorflow(error):
            return cls(_CODES[error.error_code], reason(error))  # type: ignore[attr-defined]
        return cls(StatusCode.INTERNAL, reason(error))


def reason(error: BaseException) -> str:
    """Returns an error's cause on one line."""
    if _is_from_tensorflow(error):
        from components.serving import session

        return session.reason(error)
    return " ".join(str(error).split()) or type(error).__name__


def _is_from_tensorflow(error: BaseException) -> bool:
    """Returns whether `error` is a `tf.errors.OpError`, without importing TensorFlow."""
    return type(error).__module__.startswith("tensorflow.") and hasattr(error, "error_code")


def invalid(message: str) -> RequestError:
    return RequestError(StatusCode.INVALID_ARGUMENT, message)
