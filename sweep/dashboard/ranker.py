"""Ranking in the background: the bootstrap of a large grid must not hold up a page."""

import threading
import time
from typing import Any

import pandas as pd

from .cells import Cells, Labels

_REST = 3  # times as long as a ranking took, before the next: it shares a process with the driver


class Ranker:
    """Keeps the newest ranking of each variable and condition asked for, making one at a time."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self._thread = cells, threading.Thread()
        self._known: dict[Any, tuple[Any, float, pd.DataFrame | str]] = {}

    def latest(
        self, metric: str, condition: Labels, among: str, state: Any, wait_s: float = 0
    ) -> pd.DataFrame | str | None:
        """Give a ranking, why there is none, or None; and start anew if the ``state`` has moved."""
        key = metric, tuple(condition.items()), among
        ranked_at, rest_until, _ = self._known.get(key, (None, 0.0, None))
        if ranked_at != state and time.monotonic() > rest_until and not self._thread.is_alive():
            self._thread = threading.Thread(target=self._rank, args=(key, state), daemon=True)
            self._thread.start()
            self._thread.join(wait_s)
        return self._known[key][2] if key in self._known else None

    def _rank(self, key: Any, state: Any) -> None:
        ranking: pd.DataFrame | str
        (metric, condition, among), started = key, time.thread_time()
        try:
            cells = self._cells.of(metric)
            ranking = cells.ranking(cells.rivals(dict(condition), among), among)
        except (ValueError, OSError) as error:
            ranking = str(error)
        self._known[key] = state, time.monotonic() + _REST * (time.thread_time() - started), ranking
