"""Importing the user's code as it is on disk now, whatever this process imported before."""

import importlib
import sys
import types
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Any

from .places import is_installed, is_users_source

_NEVER_RELOADED = {"__main__", "__mp_main__", "recon", "observers", "sweep"}


def import_afresh(where: str, folder: Path) -> types.ModuleType:
    """Import a module or run a file. The user's modules are read anew, and then forgotten.

    So an edit always takes effect, and two studies may each have their own ``helper.py``.
    """
    file = folder / where if where.endswith(".py") else None
    home = file.parent if file else folder
    beside = {path.stem for path in home.glob("*.py")}
    beside |= {path.parent.name for path in home.glob("*/__init__.py")}
    module = types.ModuleType(f"plugin_{Path(where).stem}")
    earlier, path, wrote_bytecode = _forget(beside), [*sys.path], sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(home))
    sys.meta_path.insert(0, finder := _SourceFinder())
    importlib.invalidate_caches()
    try:
        if file is None:
            return importlib.import_module(where)
        module.__file__ = str(file)
        sys.modules[module.__name__] = module  # dataclasses look their module up
        exec(compile(file.read_bytes(), file, "exec"), vars(module))
        return module
    finally:
        sys.meta_path.remove(finder)
        sys.dont_write_bytecode = wrote_bytecode
        _forget(beside)
        sys.modules.update(earlier)
        # A folder that one plug-in added must not supply another's helpers.
        sys.path[:] = path + [p for p in sys.path if p not in path and is_installed(p)]


def is_users_module(module: Any) -> bool:
    """Whether a module lies outside the installed packages, as an editable install does."""
    names = vars(module) if type(module) is types.ModuleType else {}
    if file := names.get("__file__"):
        return is_users_source(file)
    spec = names.get("__spec__")  # a folder without __init__.py has no file
    return any(map(is_users_source, getattr(spec, "submodule_search_locations", None) or ()))


def _forget(beside: set[str]) -> dict[str, types.ModuleType]:
    """Remove the user's modules, and any that would hide a file beside the plug-in."""
    modules = sys.modules.copy()
    packages = beside | {n for n, m in modules.items() if "." not in n and is_users_module(m)}
    packages -= _NEVER_RELOADED | sys.stdlib_module_names
    names = [name for name in modules if name.partition(".")[0] in packages]
    # Compiled code cannot be loaded twice.
    return {name: sys.modules.pop(name) for name in names if not is_compiled(modules[name])}


def is_compiled(module: Any) -> bool:
    """Whether a module is an extension, written in C or the like."""
    return isinstance(getattr(module, "__loader__", None), ExtensionFileLoader)


class _SourceFinder:
    """Ignores the user's cached bytecode, which passes for a file edited within one second."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if not isinstance(finder, _SourceFinder))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and type(spec.loader) is SourceFileLoader and is_users_source(spec.loader.path):
            spec.loader = _SourceLoader(name, spec.loader.path)
        return spec


class _SourceLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> types.CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)
