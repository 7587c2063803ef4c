"""What a plug-in's results depend on outside its code: files and environment variables."""

import os
import re
import time
from collections.abc import Iterable
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import Self

from sweep.store.keys import InputFiles, Recipe, file_digest
from sweep.study.places import is_installed

from .mentions import Mentions
from .search import FileSearch, files_under

_VARIABLE = re.compile(r"[A-Z][A-Z0-9_]+")
_OF_THE_MACHINE = re.compile(
    r"TMPDIR|TE?MP|HOME|USER|HOSTNAME|PWD|PATH|.*_VISIBLE_DEVICES|.*_NUM_THREADS"
    r"|(SLURM|PBS|LSB|SGE|DASK)_.*"
)


class PluginInputs(Recipe):
    """The files and variables that a plug-in's key covers.

    Attributes
    ----------
    file_names : tuple of str
        Without their folders, so that a project can move.
    always_checked : tuple of Path
        Files that are checked around each call, as compiled code may read them unseen.
    writes : bool
        Whether the plug-in saves files.
    """

    files: InputFiles
    file_names: tuple[str, ...]
    environment: dict[str, str | None]
    always_checked: tuple[Path, ...] = field(compare=False)
    writes: bool = field(compare=False)
    planned_ns: int = field(compare=False)

    @classmethod
    def of(cls, declared: Iterable[Path], mentions: Mentions) -> Self:
        environment = {}
        if mentions.names & {"environ", "getenv"}:
            names = filter(_VARIABLE.fullmatch, mentions.texts)
            environment = {n: os.environ.get(n) for n in names if not _OF_THE_MACHINE.fullmatch(n)}
        for value in filter(None, environment.values()):
            mentions.add_text(value)
        search = FileSearch(mentions)
        given = [f.resolve() for p in declared for f in (files_under(p) if p.is_dir() else [p])]
        # A plug-in that saves files may itself change one that it names.
        named = [] if mentions.writes else [p for p in search.named if not is_installed(p)]
        paths = (*given, *search.named, *search.nearby)
        return cls(
            InputFiles.of(paths),
            tuple(path.name for path in paths),
            environment,
            (*given, *named),
            mentions.writes,
            time.time_ns(),
        )

    @cached_property
    def digests(self) -> dict[Path, str]:
        return dict(zip(self.files.paths, self.files.digests, strict=True))

    def has_changed(self, path: Path) -> bool:
        """Whether one of the files is no longer what the key says."""
        return not path.is_file() or file_digest(path) != self.digests[path]
