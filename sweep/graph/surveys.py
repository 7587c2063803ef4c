"""The few stages that the driver computes itself, to check a study and to size it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.stages.stage import Stage
from sweep.store.files import DamagedFileError, Store


class Surveys:
    """Their results come from the store if they are there. Only `save` writes to it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._results: dict[str, dict[str, NDArray[Any]]] = {}
        self._unsaved: set[str] = set()

    @property
    def names(self) -> set[str]:
        return set(self._results)

    def result(self, stage: Stage) -> dict[str, NDArray[Any]]:
        if (name := stage.name) not in self._results:
            try:
                self._results[name] = self._store.load(name)
            except DamagedFileError:
                self._unsaved.add(name)
        if name not in self._results:
            computed = stage.compute(self._store)
            self._results[name] = {member: np.asarray(a) for member, a in computed.items()}
        return self._results[name]

    def save(self) -> None:
        """Store what is new, and what has been discarded since it was read."""
        for name, result in self._results.items():
            if name in self._unsaved or not self._store.path(name).exists():
                self._store.save(name, result)
        self._unsaved.clear()
