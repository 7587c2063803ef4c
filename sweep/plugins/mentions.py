"""The text in a plug-in's code and values, any of which may name a file, module or variable."""

import dis
import types
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any

_LONGEST_PATH = 1000
_WRITING_MODES = {"w", "a", "x", "wb", "ab", "xb", "wt", "at"}
_WRITERS = {
    *("write_text", "write_bytes", "touch", "FileHandler"),
    *("save", "savez", "savez_compressed", "savetxt", "tofile", "to_csv", "savefig"),
}


class Mentions:
    """Gathered while the fingerprint walks a plug-in.

    Attributes
    ----------
    texts : dict
        Each string and path as a key, in the order of the walk.
    names : set
        The globals and attributes that the user's functions use.
    sources : set
        The files of those functions.
    writes : bool
        Whether any of them saves a file.
    """

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        self.texts: dict[str, None] = {}
        self.names: set[str] = set()
        self.sources: set[str] = set()
        self.writes = False
        self._keywords = keywords
        self._on_writing_lines: set[str] = set()
        self._on_other_lines: set[str] = set()

    @property
    def outputs(self) -> set[str]:
        """The texts that serve only to write a file, such as a log, which is no input."""
        return self._on_writing_lines - self._on_other_lines

    def add_text(self, text: str) -> None:
        if 0 < len(text) < _LONGEST_PATH and text.isprintable():
            self.texts[text] = None

    def add_function(self, function: types.FunctionType, steps: Sequence[dis.Instruction]) -> None:
        self.sources.add(function.__code__.co_filename)
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        captured = dict(zip(function.__code__.co_freevars, cells, strict=True))
        values = {**function.__globals__, **self._keywords, **captured}
        lines = defaultdict(list)
        for step in steps:
            if isinstance(step.argval, str) and step.opname.startswith(("LOAD_", "IMPORT_")):
                lines[step.positions and step.positions.lineno].append(step)
        for line in lines.values():
            constants = {step.argval for step in line if step.opname == "LOAD_CONST"}
            names = {step.argval for step in line if step.opname != "LOAD_CONST"}
            texts = {str(v) for v in map(values.get, names) if isinstance(v, str | PurePath)}
            writes = bool(names & _WRITERS or ("open" in names and constants & _WRITING_MODES))
            (self._on_writing_lines if writes else self._on_other_lines).update(constants, texts)
            self.names |= names
            self.writes |= writes
