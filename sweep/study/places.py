"""Telling the user's files from those of Python, installed packages and the operating system."""

import os
import sys
import sysconfig
from functools import cache
from pathlib import Path

_OUR_PACKAGES = ("recon", "observers", "sweep")
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_PARTS_OF_A_PREFIX = ("bin", "sbin", "etc", "include", "lib", "lib64", "libexec", "share", "ssl")
_SYSTEM = ("/usr/local/cuda", "/opt/rocm", "/System", "/Library", "/nix/store")


def is_installed(path: str | Path) -> bool:
    """Whether a file belongs to Python, an installed package or the operating system."""
    path = Path(os.path.realpath(path))
    return not _PACKAGE_FOLDERS.isdisjoint(path.parts) or not _roots().isdisjoint(
        (path, *path.parents)
    )


def is_volatile(path: Path) -> bool:
    """Whether a path shows a device or the state of the machine, and holds no data."""
    return path.parts[1:2] in (("proc",), ("sys",), ("dev",)) and path.parts[2:3] != ("shm",)


@cache
def is_users_source(filename: str) -> bool:
    """Whether code that was compiled under this name is the user's. A notebook's cells are."""
    if filename.startswith("<"):
        return not filename.startswith("<frozen")
    return not is_installed(filename)


@cache
def _roots() -> frozenset[Path]:
    # Not whole prefixes: projects also lie in /usr/src, or beside a virtual environment's folders.
    prefixes = ("/", "/usr", "/usr/local", sys.prefix, sys.base_prefix)
    roots = [Path(prefix, part) for prefix in prefixes for part in _PARTS_OF_A_PREFIX]
    roots += [Path(__file__).parents[2] / package for package in _OUR_PACKAGES]
    roots += [Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix, "DLLs")]
    roots += [Path(sys.prefix, "pyvenv.cfg"), Path(sys.prefix, "Library"), *map(Path, _SYSTEM)]
    roots.append(Path(os.environ.get("SYSTEMROOT", "/etc")))
    # pip install --target puts packages in any folder of the path.
    for folder in (Path(entry) for entry in sys.path if Path(entry).name not in _PACKAGE_FOLDERS):
        for record in folder.glob("*.dist-info/RECORD"):
            rows = record.read_text(encoding="utf-8").splitlines()
            names = {row.partition(",")[0].partition("/")[0] for row in rows}
            roots += [folder / name for name in names - {"", ".", ".."}]
    return frozenset(root.resolve() for root in roots)
