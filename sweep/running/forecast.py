"""How much of a run is left, from estimates that are corrected as tasks finish."""

import statistics
import time
from collections import defaultdict, deque
from collections.abc import Iterable

from sweep.graph.tasks import Task

_RECENT = 25
_RATE_WINDOW_S = 30.0


class Forecast:
    """Counts tasks, and scales each kind's estimate by the median of its recent timings.

    Attributes
    ----------
    later : dict
        The estimates by kind for rounds that will probably come, and have no tasks yet.
    """

    def __init__(self) -> None:
        self.done = self.total = 0
        self.core_seconds: dict[str, float] = defaultdict(float)
        self.later: dict[str, float] = {}
        self._left: dict[str, float] = defaultdict(float)
        self._spent: dict[str, float] = defaultdict(float)
        self._ratios: dict[str, deque[float]] = defaultdict(lambda: deque([1.0], _RECENT))
        self._finished_at: deque[float] = deque()
        self._began = time.monotonic()

    def expect(self, tasks: Iterable[Task]) -> None:
        """Replace the work that is left."""
        self._left.clear()
        self.total = self.done
        for task in tasks:
            if task.work:
                self.total += 1
                self._left[task.kind] += task.cost.seconds

    def expect_again(self, times: float) -> None:
        """Allow for so many times the work that is left, after it."""
        self.later = {kind: times * seconds for kind, seconds in self._left.items()}

    def drop(self, task: Task) -> None:
        """Count a task as over."""
        if task.work:
            self.done += 1
            self._left[task.kind] -= task.cost.seconds
            self._spent[task.kind] += task.cost.seconds

    def record(self, task: Task, seconds: float) -> None:
        """Count a task as done, and learn from its time."""
        self.drop(task)
        self.core_seconds[task.kind] += seconds
        self._ratios[task.kind].append(seconds / task.cost.seconds)
        self._finished_at.append(time.monotonic())

    def core_seconds_left(self) -> float:
        return max(self._scaled(self._left), 0.0) + self._scaled(self.later)

    def fraction(self) -> float:
        spent = self._scaled(self._spent)
        return spent / (spent + self.core_seconds_left()) if spent else 0.0

    def tasks_per_second(self) -> float:
        now = time.monotonic()
        while self._finished_at and self._finished_at[0] < now - _RATE_WINDOW_S:
            self._finished_at.popleft()
        return len(self._finished_at) / min(_RATE_WINDOW_S, max(now - self._began, 1.0))

    def _scaled(self, seconds: dict[str, float]) -> float:
        return sum(statistics.median(self._ratios[kind]) * s for kind, s in seconds.items())
