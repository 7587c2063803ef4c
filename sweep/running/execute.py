"""What a worker does with tasks. It is apart from the driver, which workers need not import."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sweep.stages.making import cause_of, is_of_the_store
from sweep.store.files import Store


class Outcome(NamedTuple):
    """How long a task took, and the cause for each file that it could not make, or for all."""

    seconds: float
    failures: Mapping[str, str] | str


def execute(
    works: Sequence[Callable[[Store], Mapping[str, str] | None]], store: Store
) -> list[Outcome]:
    """Do the work of some tasks."""
    outcomes = []
    for work in works:
        started = time.perf_counter()
        failures: Mapping[str, str] | str
        try:
            failures = work(store) or {}
        # As text: Dask takes an exit or a cancellation for its own, and cannot send every error.
        except BaseException as error:
            if is_of_the_store(error):
                raise
            failures = cause_of(error)
        outcomes.append(Outcome(time.perf_counter() - started, failures))
    return outcomes
