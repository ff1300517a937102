"""Prevents a closed TLS connection from breaking the other connections of a process.

OpenSSL has one error queue per thread, and Python can leave a closed connection's error in it
(https://github.com/python/cpython/issues/148594). The next read on an open socket then raises
BrokenPipeError. dask runs all its connections in one thread, so it would lose workers at random.

Importing this module changes nothing. Users name it in dask's --preload option.
"""

import ssl
import sys
from contextlib import suppress
from typing import Any, override

# Reproduced on 3.14.8 and 3.15.1. A test fails on an unlisted version that has the bug.
IS_PYTHON_AFFECTED = sys.version_info[:2] in {(3, 14), (3, 15)}

_UNUSED_CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _clear_error_queue() -> None:
    """Clear the queue by passing an invalid cipher list; `ssl` has no direct call for it."""
    with suppress(ssl.SSLError):
        _UNUSED_CONTEXT.set_ciphers("")


class _ErrorClearingSocket(ssl.SSLSocket):
    @override
    def do_handshake(self, *args: Any, **kwargs: Any) -> None:
        _clear_error_queue()
        super().do_handshake(*args, **kwargs)

    @override
    def read(self, *args: Any, **kwargs: Any) -> bytes:
        _clear_error_queue()
        return super().read(*args, **kwargs)

    @override
    def send(self, *args: Any, **kwargs: Any) -> int:
        _clear_error_queue()
        return super().send(*args, **kwargs)


def dask_setup(_server: object = None) -> None:
    """Protect all new TLS sockets of this process. dask calls this name in preloaded modules."""
    if IS_PYTHON_AFFECTED:
        ssl.SSLContext.sslsocket_class = _ErrorClearingSocket
