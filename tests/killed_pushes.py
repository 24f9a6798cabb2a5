"""Cuts a push off from its object store, as killing its process would."""

import contextlib
import threading

import pytest

from trainer.io.stores import objects


class Killed(BaseException):
    pass


@contextlib.contextmanager
def killed_at(count):
    """Lets `count` writes reach the store, and nothing after those, like a killed process."""
    ask, lock, writes = objects.ask, threading.Lock(), [0]

    def dying(uri, action, request):
        with lock:
            writes[0] += action in ("written", "copied", "deleted")
            if writes[0] > count:
                raise Killed
        return ask(uri, action, request)

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        patch.setattr(objects, "ask", dying)
        yield


@contextlib.contextmanager
def killed_before(fatal_action, name):
    """Stops at the first request that does this to a file of that name."""
    ask = objects.ask

    def dying(uri, action, request):
        if action == fatal_action and uri.endswith(name):
            raise Killed
        return ask(uri, action, request)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(objects, "ask", dying)
        yield
