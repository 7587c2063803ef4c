"""Finding the files that a plug-in may read, from the text in its code and values.

A file too many only causes needless work when it changes. The watch catches one too few.
"""

import fnmatch
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from sweep.store.files import MARKER
from sweep.study.places import is_installed, is_volatile

from .mentions import Mentions

_MOST_FILES, _MOST_BYTES = 2000, 2_000_000_000  # of one folder; more must be declared
_MOST_JOINS = 4  # as in HERE / "models" / "unet" / "v2" / "w.npy"
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[\d.]*[dfgs]")
_ENDING = re.compile(r"([_-].*)?\.[A-Za-z][\w.]*")  # what follows the last field of an f-string


class FileSearch:
    """Joins every text to every folder that the plug-in knows.

    Attributes
    ----------
    named : list of Path
        Files whose names it holds.
    nearby : list of Path
        Files in folders that it names, that fit its patterns, or that go with a named header.
    """

    def __init__(self, mentions: Mentions) -> None:
        self._outputs = mentions.outputs
        self._sources = {_real(source) for source in mentions.sources}
        homes = [Path.cwd(), *sorted(source.parent for source in self._sources if source.is_file())]
        # These hold much else, results included, so they never count whole.
        general = [*homes, Path.home(), Path(tempfile.gettempdir())]
        self._general = {above for path in map(_real, general) for above in (path, *path.parents)}
        self._folders = dict.fromkeys(map(_real, homes))
        if "home" in mentions.names:
            self._folders[_real(Path.home())] = None
        if mentions.names & {"parent", "parents", "dirname"}:
            self._folders |= dict.fromkeys(up for home in homes for up in home.parents[:2])
        self._named: dict[Path, None] = {}
        self._whole: dict[Path, None] = {}
        searched = 0
        for _ in range(_MOST_JOINS):
            folders, searched = list(self._folders)[searched:], len(self._folders)
            for folder in folders:
                self._join(folder, mentions.texts)
        self.named = list(self._named)
        nearby = dict.fromkeys(map(_real, self._nearby(mentions.texts)))
        self.nearby = [p for p in nearby if p not in self._named and p not in self._sources]

    def _join(self, folder: Path, texts: Iterable[str]) -> None:
        entries = {name.casefold() for name in _listing(folder)} | {".."}
        for text in texts:
            is_path = "/" in text or os.sep in text
            if is_path or text.casefold() in entries:
                self._add(folder / os.path.expanduser(text), text)  # noqa: PTH111
            if is_path:  # f"{HERE}/w.npy", and f"weights/unet_{size}.npy"
                self._add(folder / text.lstrip("/\\"), text)
                if os.path.isdir(above := (folder / text).parent):  # noqa: PTH112
                    self._folders[_real(above)] = None

    def _add(self, path: Path, text: str) -> None:
        path, is_input = _real(path), text not in self._outputs
        if is_volatile(path) or not os.access(path, os.R_OK):
            return
        if path.is_dir():
            self._folders[path] = None
            if is_input and path not in self._general and not is_installed(path):
                self._whole[path] = None
        elif path.is_file() and is_input and path not in self._sources:
            self._named[path] = None

    def _nearby(self, texts: Iterable[str]) -> Iterator[Path]:
        for folder in self._whole:
            yield from _if_few(files_under(folder))
        for path in self._named:
            names = (name for name in _listing(path.parent) if name.startswith(f"{path.stem}."))
            yield from _if_few(path.parent / n for n in names if not n.endswith((".py", ".toml")))
        patterns = [p for text in texts if text not in self._outputs and (p := _pattern(text))]
        for folder in self._folders:
            if patterns and not is_installed(folder) and not is_volatile(folder):
                names = (n for p in patterns for n in fnmatch.filter(_listing(folder), p))
                yield from _if_few(folder / name for name in names)


def files_under(folder: Path) -> Iterator[Path]:
    """Walk a folder in a fixed order, leaving out hidden folders, bytecode and our stores."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__pycache__")))
        if MARKER in files:
            folders.clear()
        else:
            yield from (Path(parent, name) for name in sorted(files))


def _pattern(text: str) -> str | None:
    name = _PLACEHOLDER.sub("*", text.replace("\\", "/").rpartition("/")[2])
    if _ENDING.fullmatch(name):
        return f"*{name}"
    return name if "*" in name and _ENDING.fullmatch(Path(name).suffix) else None


def _if_few(paths: Iterable[Path]) -> list[Path]:
    paths = list(islice(paths, _MOST_FILES + 1))
    files = [path for path in paths if os.access(path, os.R_OK) and path.is_file()]
    is_few = len(paths) <= _MOST_FILES and sum(f.stat().st_size for f in files) <= _MOST_BYTES
    return files if is_few else []


def _listing(folder: Path) -> list[str]:
    try:
        return sorted(path.name for path in folder.iterdir())
    except OSError:
        return []


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
