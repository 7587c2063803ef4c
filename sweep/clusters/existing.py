"""A Dask cluster that the user runs."""

import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..store.keys import PACKAGES, code_version
from .admission import ClusterError, Expectation, check_code, check_worker
from .blas import with_one_blas_thread
from .pool import Pool, wait_until

if TYPE_CHECKING:
    from distributed import Client

_CONNECT_S = 10


class ExistingPool(Pool):
    """Checks each worker as it appears, and shows its error to the user."""

    def __init__(self, client: "Client", token: str) -> None:
        super().__init__(client, None, Expectation.of_this_process(token=token))
        self._admitted: set[str] = set()
        try:  # Dask's scheduler unpickles each task's function
            client.run_on_scheduler(check_code, code_version(PACKAGES))
        except Exception as error:
            raise _refusal("the scheduler", error) from None
        self._admit()

    def submit(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return super().submit(with_one_blas_thread, function, *arguments, **options)

    def demand(self, ready_tasks: int, seconds_left: float) -> None:
        super().demand(ready_tasks, seconds_left)
        self._admit()

    def _admit(self) -> None:
        if not (new := list(self._roster().keys() - self._admitted)):
            return
        answers = self.client.run(check_worker, self._expected, workers=new, on_error="return")
        for address, error in answers.items():
            if error is None:
                self._admitted.add(address)
            elif not isinstance(error, OSError):  # which means that it has just left
                raise _refusal(f"worker {address}", error)


@contextmanager
def client_pool(client: "Client", logs: Path) -> Iterator[Pool]:
    """Use the user's client, and leave it open."""
    token = logs / f"token-{uuid.uuid4().hex}"
    token.touch()
    try:
        token.chmod(0o644)  # the workers may run as another user
        yield ExistingPool(client, str(token))
    finally:
        token.unlink(missing_ok=True)


@contextmanager
def scheduler_pool(address: str, logs: Path, stop: threading.Event) -> Iterator[Pool]:
    """Connect to a scheduler, with the TLS settings of the user's Dask configuration."""
    from distributed import Client

    attempt: Future[Client] = Future()

    def dial() -> None:
        try:
            attempt.set_result(Client(address, set_as_default=False, timeout=_CONNECT_S))
        except Exception as error:
            advice = (
                "check the address, that it runs, and the TLS settings of your Dask configuration"
            )
            attempt.set_exception(
                ClusterError(f"cannot connect to the scheduler at {address} ({error}); {advice}.")
            )

    threading.Thread(target=dial, daemon=True).start()
    try:
        wait_until(attempt.done, stop)
    except BaseException:
        attempt.add_done_callback(lambda late: late.exception() or late.result().close())
        raise
    with closing(attempt.result()) as client, client_pool(client, logs) as pool:
        yield pool


def _refusal(who: str, error: Exception) -> ClusterError:
    if isinstance(error, ClusterError):
        return ClusterError(f"{who} is unfit: {error}")
    return ClusterError(
        f"{who} cannot run spect-sweep ({type(error).__name__}: {error}); install the same "
        "version there."
    )
