"""The user's code, frozen so that workers run exactly what its key covers."""

import io
import pickle
import threading
from dataclasses import field
from functools import lru_cache
from types import TracebackType
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from sweep.plugins.fingerprint import CACHED, Fingerprint, is_own
from sweep.store.keys import InputFiles, Recipe
from sweep.study.plugin_errors import PluginError, described
from sweep.study.plugins import Plugin, observer_from

MAX_BYTES = 20_000_000
_latest = threading.local()


class PluginCode(Recipe):
    """An object and its keywords. They travel by value, as a worker's imports may be stale."""

    sources = ("sweep/plugins", "sweep/study/plugins.py", "sweep/stages/own_algorithm.py")

    fingerprint: str
    files: InputFiles
    text: str = field(compare=False)
    pickled: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, plugin: Plugin) -> Self:
        target, keywords = plugin.use.target, plugin.keywords
        try:
            found = Fingerprint((target, dict(sorted(keywords.items()))))
            pickled = _by_value((target, keywords), found)
        except (ValueError, TypeError, pickle.PicklingError) as error:
            raise ValueError(f"the plug-in {plugin} cannot be used: {error}.") from None
        if len(pickled) > MAX_BYTES:
            raise ValueError(
                f"the plug-in {plugin} captures {len(pickled) / 1e6:.0f} MB, over the limit of "
                f"{MAX_BYTES / 1e6:.0f}; save the data to a file and declare it under files."
            )
        return cls(found.value, InputFiles.of(plugin.files.values()), str(plugin), pickled)

    def load(self) -> tuple[Any, dict[str, Any]]:
        """Give a fresh copy of the object and its keywords, which no other task can change."""
        with self.running():
            self.files.check()
            return pickle.loads(self.pickled)

    def kept(self) -> tuple[Any, dict[str, Any]]:
        """Give this thread's copy, which keeps what it has loaded while its tasks follow on."""
        if getattr(_latest, "key", None) != self.key:
            _latest.key, _latest.loaded = None, self.load()
            _latest.key = self.key
        with self.running():
            self.files.check()
        return _latest.loaded

    def running(self) -> "_Running":
        """Enclose a call into the user's code. Whatever that raises becomes a PluginError.

        Do not yield inside the block: enclose each step of a generator.
        """
        return _Running(self.text)

    def observer(self) -> Any:
        """Make the observer that it names, from a fresh copy."""
        with self.running():
            return observer_from(*self.load())

    def __call__(self, *arguments: Any, **offered: Any) -> Any:
        target, keywords = self.kept()
        with self.running():
            return target(*arguments, **offered, **keywords)

    def checked(self, result: Any, shape: tuple[int, ...]) -> NDArray[np.float32]:
        """Refuse a result that is not a finite volume of some shape."""
        with self.running():
            volume = np.array(result.volume() if hasattr(result, "volume") else result, np.float32)
        if volume.shape != shape:
            raise PluginError(
                f"{self.text} must give shape (z, y, x) = {shape}, not {volume.shape}."
            )
        if not np.isfinite(volume).all():
            raise PluginError(f"{self.text} gave NaN or infinity.")
        return volume


class _Running:
    def __init__(self, text: str) -> None:
        self._text = text

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if error is None or isinstance(error, PluginError):
            return
        try:
            raise PluginError(f"the plug-in {self._text} failed: {described(error)}")
        except PluginError as plain:
            plain.__context__ = None  # Dask would pickle the user's error with it
            raise


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A cached function would otherwise go by a name that no worker can import.
        if isinstance(value, CACHED) and is_own(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _by_value(value: Any, found: Fingerprint) -> bytes:
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in found.own_modules if module.__name__ not in already]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        buffer = io.BytesIO()
        _Pickler(buffer).dump(value)
        return buffer.getvalue()
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
