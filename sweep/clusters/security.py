"""The TLS of a cluster that we start."""

import ssl
from collections.abc import Callable
from typing import Any, Self

from distributed import Security


def _tidied(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(socket: ssl.SSLSocket, *arguments: Any) -> Any:
        try:
            return method(socket, *arguments)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):  # Python clears the queue for each new session
                socket.context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), socket.server_side)
            raise

    return call


class _Socket(ssl.SSLSocket):
    """A socket whose broken pipe breaks no other.

    With OpenSSL 3.4 or newer, Python leaves that error in the thread's queue, and raises it again
    for healthy connections: https://github.com/python/cpython/issues/148594.
    """

    read = _tidied(ssl.SSLSocket.read)
    send = _tidied(ssl.SSLSocket.send)
    do_handshake = _tidied(ssl.SSLSocket.do_handshake)


class ClusterSecurity(Security):
    """Dask's credentials, with those sockets."""

    @classmethod
    def of(cls, access: dict[str, str]) -> Self:
        """Give a client or a worker the cluster's ``cert`` and ``key``."""
        roles = ("client", "worker")
        pairs = {f"tls_{role}_{part}": access[part] for role in roles for part in ("cert", "key")}
        return cls(require_encryption=True, tls_ca_file=access["cert"], **pairs)

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_listen_args(role))


def _with_our_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].sslsocket_class = _Socket
    return arguments
