"""The start and the end of a process that holds a scheduler or nannies."""

import asyncio
import logging
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import traceback
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any, NoReturn

import dask

from .admission import ClusterError
from .settings import DASK_CONFIG


class Lifetime:
    """Runs a coroutine as all that this process does.

    Attributes
    ----------
    scratch : str
        A folder for Dask's files, which is removed at the end.
    stop : threading.Event
        Ends the process when set, as SIGTERM does.
    cleanup : AsyncExitStack
        What to do first at the end.
    """

    def __init__(self, scratch: str) -> None:
        self.scratch, self.stop, self.cleanup = scratch, threading.Event(), AsyncExitStack()

    def run_and_exit(self, work: Coroutine[Any, Any, None]) -> NoReturn:
        dask.config.set(DASK_CONFIG)
        logging.getLogger("distributed").setLevel(logging.WARNING)
        signal.signal(signal.SIGTERM, lambda *_: self.stop.set())
        status = 1
        try:
            asyncio.new_event_loop().run_until_complete(self._until_stopped(work))
            status = 0
        except ClusterError as error:
            print(error, file=sys.stderr, flush=True)
        except Exception:
            traceback.print_exc()
        finally:
            # Closing the workers through Dask would wait for their running tasks.
            for worker in multiprocessing.active_children():
                worker.kill()
            shutil.rmtree(self.scratch, ignore_errors=True)
            os._exit(status)

    async def _until_stopped(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        stopped = asyncio.create_task(asyncio.to_thread(self.stop.wait))
        async with self.cleanup:
            await asyncio.wait([task, stopped], return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            task.result()
