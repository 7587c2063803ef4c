"""Refusing a plug-in's read of any file that its key does not cover, through an audit hook."""

import os
import sys
import threading
import time
import traceback
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from sweep.study.places import is_installed, is_users_source, is_volatile
from sweep.study.plugin_errors import PluginError

from .inputs import PluginInputs

_EVENTS = {"open", "sqlite3.connect", "ctypes.dlopen", "os.mkdir", "os.rename", "os.putenv"}
_FILE_CLOCK_LAG_NS = 20_000_000
# Tracebacks, warnings and compilers quote source lines; the stages may load an argument late.
_READERS_OF_THEIR_OWN_FILES = (
    *("linecache", "importlib.metadata", "importlib_metadata", "zipimport", "numba."),
    *("sweep.stages.", "sweep.evaluations."),
)


class _Thread(threading.local):
    watch: "Watch | None" = None


_thread = _Thread()
_made: dict[str, set[Path]] = defaultdict(set)  # each plug-in's scratch files and folders
_set_by_plugins: set[str] = set()  # environment variables


class Watch:
    """Watches this thread during one call into a plug-in.

    Attributes
    ----------
    refusal : str or None
        Why the call's result must not be kept. The plug-in may have caught the error itself.
    """

    def __init__(self, text: str, key: str, inputs: PluginInputs) -> None:
        self._text, self._inputs, self._made = text, inputs, _made[key]
        self.refusal: str | None = None

    def start(self) -> None:
        _install_hook()
        self._started_ns = time.time_ns()
        self._outer, _thread.watch = _thread.watch, self

    def stop(self) -> None:
        _thread.watch = self._outer

    def check_inputs(self) -> None:
        """Check what the hook cannot see: variables, and files that compiled code may open."""
        for path in filter(self._inputs.has_changed, self._inputs.always_checked):
            self._refuse_changed(path)
        for name, planned in self._inputs.environment.items():
            if os.environ.get(name) != planned and name not in _set_by_plugins:
                self._refuse(
                    f"uses the environment variable {name}, which is not the same on this worker "
                    "as where the study was planned; pass its value under parameters"
                )

    def see(self, event: str, arguments: tuple[Any, ...]) -> None:
        target = arguments[event == "os.rename"]
        if not isinstance(target, str | bytes | os.PathLike):
            return
        if event == "os.putenv":
            _set_by_plugins.add(os.fsdecode(target))
            return
        path = Path(os.path.realpath(os.fsdecode(target)))
        flags = arguments[2] if event == "open" else os.O_RDONLY
        if not os.path.exists(path):  # noqa: PTH110
            if event in ("os.mkdir", "os.rename") or flags & os.O_CREAT:
                self._made.add(path)
            elif path in self._inputs.digests:
                self._check_read(path)
        elif path.is_file():
            if event == "os.rename" or flags & os.O_TRUNC:
                self._made.add(path)
            elif event != "os.mkdir" and not flags & (os.O_WRONLY | os.O_EXCL):
                self._check_read(_source_of(path))

    def _check_read(self, path: Path) -> None:
        inputs = self._inputs
        if path in self._made or is_installed(path) or is_volatile(path):
            return
        # Compiled code and other programs write unseen, so a file made in this call is scratch.
        call_ns = max(self._started_ns - _FILE_CLOCK_LAG_NS, inputs.planned_ns)
        if path in inputs.digests:
            if inputs.has_changed(path) and not (inputs.writes and _changed_after(path, call_ns)):
                self._refuse_changed(path)
        elif _changed_after(path, inputs.planned_ns if inputs.writes else call_ns):
            self._made.add(path)  # or, if it saves files, made by its copy on another worker
        elif self._made.isdisjoint(path.parents) and not _is_a_librarys_business(path):
            self._refuse(
                f"read {path}, where a change would go unnoticed; declare it under files, or if "
                "it is a module, import it at the top of the plug-in's file"
            )

    def _refuse_changed(self, path: Path) -> None:
        self._refuse(f"needs {path}, which changed during the run or is missing here; run again")

    def _refuse(self, reason: str) -> None:
        self.refusal = self.refusal or f"the plug-in {self._text} {reason}."
        raise PluginError(self.refusal)


@cache
def _install_hook() -> None:
    """A hook cannot be removed, so a process gets it only once a plug-in runs there."""
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and (watch := _thread.watch):
        _thread.watch = None  # checking a file opens it too
        try:
            watch.see(event, arguments)
        finally:
            _thread.watch = watch


def _changed_after(path: Path, time_ns: int) -> bool:
    return path.is_file() and path.stat().st_ctime_ns > time_ns


def _source_of(path: Path) -> Path:
    is_bytecode = path.suffix == ".pyc" and path.parent.name == "__pycache__"
    return path.parents[1] / f"{path.name.partition('.')[0]}.py" if is_bytecode else path


def _is_a_librarys_business(path: Path) -> bool:
    """Whether installed code reads this for itself: its settings, its cache or a source line."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if is_users_source(frame.f_code.co_filename):
            break
        module = frame.f_globals.get("__name__", "")
        if module == "sweep.plugins.code":
            break
        if frame.f_code.co_name == "<module>" or module.startswith(_READERS_OF_THEIR_OWN_FILES):
            return True
    home = Path.home().resolve()
    return path.is_relative_to(home) and path.relative_to(home).parts[0].startswith(
        (".", "AppData", "Library")
    )
