"""Keys: hashes of exactly what determines a result, including the code that computes it."""

import dataclasses
import hashlib
import importlib.metadata
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform

PACKAGES = ("recon", "observers", "sweep")
_ROOT = Path(__file__).parents[2]
_SCALARS = {str, int, float, bool, type(None)}
_FIELDS: dict[type, list[str]] = {}


def digest(*parts: Any) -> str:
    """Hash plain values, dataclasses and recipes to 128 bits, the same in every process."""
    return hashlib.blake2b(repr(_plain(parts)).encode(), digest_size=16).hexdigest()


@cache
def code_version(sources: tuple[str, ...]) -> str:
    """Hash source files and folders, named from above the packages."""
    return digest(*(file.read_text(encoding="utf-8") for file in source_files(*sources)))


def versions(*libraries: str) -> dict[str, str]:
    """Say what made some results: the release, its source, and some libraries."""
    releases = {name: importlib.metadata.version(name) for name in ("spect-sweep", *libraries)}
    return releases | {"source": code_version(PACKAGES)}


def source_files(*patterns: str) -> list[Path]:
    """List the code and data files that some paths or glob patterns cover."""
    files = []
    for path in (path for pattern in patterns for path in sorted(_ROOT.glob(pattern))):
        files += sorted([*path.rglob("*.py"), *path.rglob("*.toml")]) if path.is_dir() else [path]
    return files


def file_digest(path: Path) -> str:
    """Hash a file's contents."""
    status = path.stat()
    return _contents_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=4096)
def _contents_digest(path: Path, *_signs_of_change: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Recipe:
    """Subclasses are frozen dataclasses whose fields are all that a result depends on.

    Code that computes a result sees only its recipe, so no setting can be left out of a key.
    Only a field marked ``compare=False``, such as where a file lies, stays out.
    """

    kind: ClassVar[str]
    sources: ClassVar[tuple[str, ...]] = ()
    """The code that computes the result, beyond that of the recipes in its fields."""

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False)(cls)

    @cached_property
    def key(self) -> str:
        return digest(type(self).__name__, code_version(self.sources), *_compared(self))

    @cached_property
    def name(self) -> str:
        """The result's data file."""
        return f"{self.kind}/{self.key}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class InputFiles(Recipe):
    """Files that count by their contents, wherever they lie."""

    digests: tuple[str, ...]
    paths: tuple[Path, ...] = dataclasses.field(compare=False)

    @classmethod
    def of(cls, paths: Iterable[Path]) -> Self:
        paths = tuple(paths)
        return cls(tuple(map(file_digest, paths)), paths)

    def check(self) -> None:
        """Refuse to go on if a file is no longer what the key says."""
        for path, expected in zip(self.paths, self.digests, strict=True):
            if file_digest(path) != expected:
                raise ValueError(f"{path} changed during the run; run the study again.")


def _compared(value: Any) -> list[Any]:
    kind = type(value)
    if kind not in _FIELDS:
        _FIELDS[kind] = [field.name for field in dataclasses.fields(value) if field.compare]
    return [getattr(value, name) for name in _FIELDS[kind]]


def _plain(value: Any) -> Any:
    """Reduce a value to built-in ones, whose repr is exact and stable."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if isinstance(value, Recipe):
        return value.key
    if isinstance(value, tuple | list):
        return [item if type(item) in _SCALARS else _plain(item) for item in value]
    if isinstance(value, dict):
        return sorted((key, _plain(item)) for key, item in value.items())
    if dataclasses.is_dataclass(value):
        return kind.__name__, _plain(_compared(value))
    raise TypeError(f"a key cannot cover a {kind.__name__}")
