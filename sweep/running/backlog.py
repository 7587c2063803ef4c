"""Which tasks are ready, as others finish or fail."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from sweep.graph.tasks import Task


class Backlog:
    """The tasks of a run, by their place in its order. ``dropped`` hears of each that is given up.

    Attributes
    ----------
    ready : list of int
        A heap of the tasks that wait for no other.
    finished : set of int
        The tasks that are over, whether done or given up.
    failures : dict
        The cause for each final result that cannot be made, by its file.
    """

    def __init__(self, tasks: Sequence[Task], dropped: Callable[[Task], None]) -> None:
        self.failures: dict[str, str] = {}
        self.finished: set[int] = set()
        self.ready = [index for index, task in enumerate(tasks) if not task.after]
        self._tasks, self._dropped = tasks, dropped
        self._waiting_for = [len(task.after) for task in tasks]
        self._dependents: dict[Task, list[int]] = defaultdict(list)
        for index, task in enumerate(tasks):
            for needed in task.after:
                self._dependents[needed].append(index)
        self._given_up: set[int] = set()
        self._readers: dict[int, dict[str, list[str]]] = {}

    def peek(self) -> int | None:
        """Give the first task that has work to do, and is still needed."""
        while self.ready:
            index = self.ready[0]
            if index in self._given_up:
                heapq.heappop(self.ready)
            elif self._tasks[index].work is None:
                self.finish(heapq.heappop(self.ready))
            elif self._given_up and not self._is_needed(index):
                self._give_up(heapq.heappop(self.ready))
            else:
                return index
        return None

    def take(self) -> int:
        return heapq.heappop(self.ready)

    def put_back(self, index: int) -> None:
        heapq.heappush(self.ready, index)

    def finish(self, index: int) -> None:
        """Release the tasks that wait for this one."""
        self.finished.add(index)
        for dependent in self._dependents[self._tasks[index]]:
            self._waiting_for[dependent] -= 1
            if not self._waiting_for[dependent]:
                heapq.heappush(self.ready, dependent)

    def fail(self, index: int, causes: Mapping[str, str]) -> None:
        """Note files that a task will not make, and so give up just the stages that need them."""
        dependents = self._dependents[self._tasks[index]]
        if not dependents:
            self.failures |= causes
        for dependent in dependents:
            task, readers = self._tasks[dependent], self._readers_in(dependent)
            lost = {name: cause for needed, cause in causes.items() for name in readers[needed]}
            if lost := {
                stage.name: lost[stage.name] for stage in task.stages if stage.name in lost
            }:
                left = [stage for stage in task.stages if stage.name not in lost]
                self.fail(dependent, lost)
                if not left:
                    self._give_up(dependent)
                task.narrow(left)

    def _readers_in(self, index: int) -> dict[str, list[str]]:
        """Name the stages of a task that read each file."""
        if index not in self._readers:
            self._readers[index] = defaultdict(list)
            for stage in self._tasks[index].stages:
                for needed in stage.inputs():
                    self._readers[index][needed.name].append(stage.name)
        return self._readers[index]

    def _give_up(self, index: int) -> None:
        if index not in self._given_up:
            self._given_up.add(index)
            self._dropped(self._tasks[index])
            self.finish(index)

    def _is_needed(self, index: int) -> bool:
        """Whether a result that can still be made needs this task."""
        dependents = self._dependents[self._tasks[index]]
        return index not in self._given_up and (
            not dependents or any(map(self._is_needed, dependents))
        )
