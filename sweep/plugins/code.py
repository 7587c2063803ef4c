"""The user's code, frozen so that workers run exactly what its key covers."""

import pickle
import threading
from dataclasses import field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sweep.store.keys import Recipe
from sweep.study.plugin_errors import PluginError, described
from sweep.study.plugins import Plugin, observer_from

from .fingerprint import Fingerprint
from .inputs import PluginInputs
from .pickling import by_value
from .watch import Watch

MAX_BYTES = 20_000_000
_thread = threading.local()


class _Copy(NamedTuple):
    key: str
    loaded: tuple[Any, dict[str, Any]]
    state: bytes | None


class PluginCode(Recipe):
    """An object and its keywords. They travel by value, as a worker's imports may be stale."""

    sources = ("sweep/plugins", "sweep/study/plugins.py")

    fingerprint: str
    inputs: PluginInputs
    text: str = field(compare=False)
    pickled: bytes = field(compare=False, repr=False)

    @classmethod
    def of(cls, plugin: Plugin) -> Self:
        target, files = plugin.use.target, dict(sorted(plugin.files.items()))
        try:
            found = Fingerprint((target, tuple(files)), plugin.parameters)
            found.check_imports()
            _check_definitions(plugin, found)
            pickled = by_value((target, plugin.keywords), found.users_modules)
        except (Exception, SystemExit) as error:
            cause = error if isinstance(error, ValueError) else described(error)
            raise PluginError(f"the plug-in {plugin} cannot be used: {cause}.") from None
        if len(pickled) > MAX_BYTES:
            raise PluginError(
                f"the plug-in {plugin} captures {len(pickled) / 1e6:.0f} MB, over the limit of "
                f"{MAX_BYTES / 1e6:.0f}; save the data to a file and declare it under files."
            )
        inputs = PluginInputs.of(files.values(), found.mentions)
        return cls(found.value, inputs, str(plugin), pickled)

    def running(self) -> "_Running":
        """Enclose a call into the user's code: watch its reads, and raise only PluginError.

        Do not yield inside the block: enclose each step of a generator.
        """
        return _Running(self.text, Watch(self.text, self.key, self.inputs))

    def check_files(self) -> None:
        """Refuse to go on if what the plug-in names is no longer what the key says."""
        Watch(self.text, self.key, self.inputs).check_inputs()

    def load(self) -> tuple[Any, dict[str, Any]]:
        """Give a fresh copy of the object and its keywords, which no other task can change."""
        self.check_files()
        with self.running():
            return pickle.loads(self.pickled)

    def kept(self) -> tuple[Any, dict[str, Any]]:
        """Give this thread's copy with what it has cached, or a fresh one if a call changed it."""
        copy: _Copy | None = getattr(_thread, "copy", None)
        if copy and copy.key == self.key and copy.state and copy.state == _state(copy.loaded):
            self.check_files()
            return copy.loaded
        _thread.copy = copy = None  # so that two sets of weights are never in memory together
        loaded = self.load()
        _thread.copy = _Copy(self.key, loaded, _state(loaded))
        return loaded

    def __call__(self, *arguments: Any, **offered: Any) -> Any:
        target, keywords = self.kept()
        with self.running():
            return target(*arguments, **offered, **keywords)

    def observer(self) -> Any:
        """Make the observer that it names, from a fresh copy."""
        target, keywords = self.load()
        with self.running():
            return observer_from(target, keywords)

    def checked(self, result: Any, shape: tuple[int, ...]) -> NDArray[np.float32]:
        """Copy a result, refusing one that is not a finite volume of some shape."""
        with self.running():
            volume = np.array(result.volume() if hasattr(result, "volume") else result, np.float32)
        self.check_files()
        if volume.shape != shape:
            raise PluginError(
                f"{self.text} must give shape (z, y, x) = {shape}, not {volume.shape}."
            )
        if not np.isfinite(volume).all():
            raise PluginError(f"{self.text} gave NaN or infinity.")
        return volume


class _Running:
    def __init__(self, text: str, watch: Watch) -> None:
        self._text, self._watch = text, watch

    def __enter__(self) -> None:
        self._watch.start()

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._watch.stop()
        message = self._watch.refusal
        if not message and error is not None and type(error) is not PluginError:
            message = f"the plug-in {self._text} failed: {described(error)}"
        if message:
            try:
                raise PluginError(message)
            except PluginError as plain:
                plain.__context__ = None  # Dask would pickle the user's error with it
                raise


def _check_definitions(plugin: Plugin, found: Fingerprint) -> None:
    for name, old, new in plugin.use.definitions.replaced():
        if found.reaches(old) and Fingerprint(old).value != Fingerprint(new).value:
            raise ValueError(
                f"this study holds an older definition of {name}; make the study again with "
                "Study.load, or give the new definition another name to keep both"
            )


def _state(loaded: Any) -> bytes | None:
    """Give all that a copy holds but its functools caches, or None if that cannot be told."""
    try:
        return by_value(loaded, set())
    except (Exception, SystemExit):
        return None
