"""Noticing that a function or class was defined again, as when a notebook's cell is rerun."""

import inspect
import sys
import types
from collections.abc import Iterator
from typing import Any


class Definitions:
    """What the names of functions and classes mean now, in ``__main__`` and an object's module."""

    def __init__(self, target: Any) -> None:
        homes = {"__main__", getattr(target, "__module__", "")} & sys.modules.keys()
        self._bindings = [
            (home, name, value)
            for home in sorted(homes)
            for name, value in vars(sys.modules[home]).copy().items()
            if _is_definition(value) and getattr(value, "__name__", None) == name
        ]

    def replaced(self) -> Iterator[tuple[str, Any, Any]]:
        """Yield each name that has been defined again since, with its old and its new object."""
        for home, name, old in self._bindings:
            new = getattr(sys.modules.get(home), name, old)
            # A loop that makes one function for each study runs one definition many times.
            if _is_definition(new) and _code(new) is not _code(old):
                yield name, old, new


def _is_definition(value: Any) -> bool:
    is_decorated = callable(value) and inspect.getattr_static(value, "__wrapped__", None)
    return isinstance(value, types.FunctionType | type) or bool(is_decorated)


def _code(definition: Any) -> Any:
    return getattr(inspect.unwrap(definition), "__code__", definition)
