"""One TLS peer goes away, and another connection of the same thread must still work.

`test_install.py` runs this under each Python, as only newer builds have the fault.
"""

import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sweep.clusters.security import ClusterSecurity

security = ClusterSecurity.temporary()


def connection():
    near, far = socket.socketpair()
    listening = security.get_listen_args("scheduler")["ssl_context"]
    with ThreadPoolExecutor() as thread:
        peer = thread.submit(security.get_connection_args("worker")["ssl_context"].wrap_socket, far)
        return listening.wrap_socket(near, server_side=True), peer.result()


for use in (lambda broken: broken.recv(1), lambda broken: broken.send(b"?")):
    (healthy, friend), (broken, gone) = connection(), connection()
    healthy.setblocking(False)
    gone.shutdown(socket.SHUT_RDWR)
    with suppress(OSError):
        use(broken)
    with suppress(ssl.SSLWantReadError):  # nothing has come yet, which is no fault
        healthy.recv(1)
    friend.send(b"!")
    select.select([healthy], [], [], 60)
    assert healthy.recv(1) == b"!"
    for each in (healthy, friend, broken, gone):
        each.close()
