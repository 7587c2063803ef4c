"""Checks that a worker runs the driver's code and shares its store."""

import pickle
import socket
import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..store.keys import PACKAGES, code_version, keyed_sources


class ClusterError(RuntimeError):
    """The cluster cannot do the work; the message says why."""


class Expectation(NamedTuple):
    """What a worker must find: source paths with their hashes, and a file left by the driver."""

    versions: tuple[tuple[tuple[str, ...], str], ...]
    token: str | None = None

    @classmethod
    def of_this_process(cls, *, same_install: bool = False, token: str | None = None) -> Self:
        """Expect the code that the keys stand for, and of another install all other code too."""
        paths = keyed_sources() if same_install else [PACKAGES, *keyed_sources()]
        return cls(tuple((sources, code_version(sources)) for sources in paths), token)


def check_code(expected: str, sources: tuple[str, ...] = PACKAGES) -> None:
    """Refuse other code than the driver's, whose results would be stored under the wrong keys."""
    if code_version(sources) != expected:
        raise ClusterError(
            f"{socket.gethostname()} runs another version of spect-sweep, from "
            f"{Path(__file__).parents[2]}; install the same one everywhere, and restart whatever "
            "was running when it changed."
        )


@lru_cache(maxsize=16)
def check_worker(expected: Expectation) -> None:
    """Check the code, and that the folder with the driver's token is writable here."""
    for sources, version in expected.versions:
        check_code(version, sources)
    if expected.token is None:
        return
    token = Path(expected.token)
    try:
        token.read_bytes()
        tempfile.TemporaryFile(dir=token.parent).close()
    except OSError as error:
        raise ClusterError(
            f"{socket.gethostname()} cannot use the driver's {token.parent} ({error.strerror}); "
            "put the sweep's folder on a file system that all workers share, under the same path."
        ) from None


def run_admitted(expected: Expectation, call: bytes) -> Any:
    """Run a pickled call, after a check that also covers a worker that has only just joined."""
    check_worker(expected)
    function, arguments = pickle.loads(call)
    return function(*arguments)
