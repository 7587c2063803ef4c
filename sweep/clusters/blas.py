"""Keep BLAS to one thread on workers that we did not start.

With more, it sums in another order, and the last digits of a result would depend on the worker.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

_lock, _limit, _running_calls = threading.Lock(), ExitStack(), 0


def with_one_blas_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    """Make a call. The limit is the whole process's, so the last call to end lifts it."""
    global _running_calls
    with _lock:
        if not _running_calls:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _running_calls += 1
    try:
        return function(*arguments)
    finally:
        with _lock:
            _running_calls -= 1
            if not _running_calls:
                _limit.close()


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, found only once it is loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
