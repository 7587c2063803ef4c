"""The tasks that remain, given the files that a store already has."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from sweep.stages.making import make
from sweep.stages.stage import Cost, Group, Stage
from sweep.store.files import Store

Work = Callable[[Store], Mapping[str, str] | None]


@dataclass(eq=False, slots=True)
class Task:
    """A batch of stages, whose ``work`` reads from the store and writes to it.

    The work gives the cause for each file that it could not make. A task without work only gathers
    others.
    """

    kind: str
    stages: Sequence[Stage]
    work: Work | None
    after: tuple["Task", ...]
    cost: Cost

    def narrow(self, stages: Sequence[Stage]) -> None:
        """Keep only these of its stages."""
        self.stages, self.work = stages, _work(stages)


Batch = tuple[type, Hashable]


def remaining_tasks(wanted: Iterable[Stage], existing: set[str]) -> list[Task]:
    """List tasks depth first, so that each follows those it needs and cells finish in turn."""
    batches: dict[Batch, list[Stage]] = defaultdict(list)
    batch_of: dict[str, Batch] = {}
    needs: dict[Batch, dict[Batch, None]] = defaultdict(dict)

    def missing(stages: Iterable[Stage], found: dict[Batch, None]) -> dict[Batch, None]:
        """Note in ``found`` the batches that must run before all these stages are stored."""
        for stage in stages:
            if (name := stage.name) in existing:
                continue
            if (batch := batch_of.get(name)) is None:
                batch = batch_of[name] = type(stage), stage.batch
                batches[batch].append(stage)
                missing(stage.inputs(), needs[batch])
            if needs[batch] or not isinstance(stage, Group):
                found[batch] = None
        return found

    tasks: dict[Batch, Task] = {}

    def task_for(batch: Batch) -> Task:
        if batch not in tasks:
            stages, after = batches.pop(batch), tuple(map(task_for, needs.pop(batch)))
            cost = stages[0].batch_cost(stages)
            tasks[batch] = Task(stages[0].task, stages, _work(stages), after, cost)
        return tasks[batch]

    for batch in missing(wanted, {}):
        task_for(batch)
    return list(tasks.values())


def _work(stages: Sequence[Stage]) -> Work | None:
    return partial(make, stages) if stages and not isinstance(stages[0], Group) else None
