"""Run kernels, which release the GIL, side by side."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from numbers import Integral
from typing import TypeVar

T = TypeVar("T")

# Each thread back-projects into an image of its own, and more than this gain nothing by default.
_MOST_BY_DEFAULT = 8


def count_threads(threads: int | None) -> int:
    """Check a thread count; None means the cores that this process may use."""
    if threads is None:
        has_affinity = hasattr(os, "sched_getaffinity")
        cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
        return min(cores, _MOST_BY_DEFAULT)
    if not isinstance(threads, Integral) or threads < 1:
        raise ValueError(f"threads must be a whole number >= 1 or None for all, got {threads!r}.")
    return int(threads)


def spread_over(threads: int, work: Callable[[int], T], count: int) -> list[T]:
    """Give ``work(n)`` for all n below `count`, in equal runs, the first of them on this thread."""
    if (n_parts := min(threads, count)) == 1:
        return list(map(work, range(count)))

    def run(part: int) -> list[T]:
        return [work(n) for n in range(count)[equal_part(part, n_parts, count)]]

    others = [_pool(os.getpid()).submit(run, part) for part in range(1, n_parts)]
    results = run(0)
    for other in others:
        results += other.result()
    return results


@cache
def equal_part(part: int, n_parts: int, length: int) -> slice:
    return slice(part * length // n_parts, (part + 1) * length // n_parts)


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """Keep one pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix=f"recon-{process_id}")
