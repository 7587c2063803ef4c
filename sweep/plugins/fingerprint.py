"""A hash of a Python object's behaviour: its code, and every value that the code can reach."""

import dis
import hashlib
import importlib.metadata
import importlib.util
import sys
import types
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sweep.store.keys import PACKAGES, code_version, digest, file_digest
from sweep.study.importing import is_compiled, is_users_module
from sweep.study.places import is_installed, is_users_source

from .mentions import Mentions

CACHED: Any = type(cache(len))
_CLASS_PLUMBING = {
    *("__dict__", "__weakref__", "__doc__", "__module__", "__firstlineno__", "__slotnames__"),
    *("_abc_impl", "__annotations__", "__dataclass_fields__", "__dataclass_params__"),
}


class Fingerprint:
    """Walks the user's code down to installed packages, which count by their recorded contents.

    Comments, line numbers and code that the object cannot reach leave the hash as it is.

    Attributes
    ----------
    value : str
    users_modules : set of modules
        The user's imported modules that the object relies on.
    mentions : Mentions
    """

    def __init__(self, target: Any, keywords: Mapping[str, Any] | None = None) -> None:
        self.users_modules: set[types.ModuleType] = set()
        self.mentions = Mentions(keywords or {})
        self._seen: dict[int, tuple[int, Any]] = {}
        self._paths: list[Path] = []
        plain = self._plain(target), self._named(dict(sorted((keywords or {}).items())))
        outputs = self.mentions.outputs
        places = [
            file_digest(path) if str(path) not in outputs and path.is_file() else str(path)
            for path in self._paths
        ]
        self.value = digest(plain, places)

    def reaches(self, value: Any) -> bool:
        return id(value) in self._seen

    def check_imports(self) -> None:
        """Refuse code that imports the user's modules by name, as a worker may hold old ones."""
        if self.mentions.names & {"import_module", "__import__"}:
            for name in filter(_is_users_module_name, self.mentions.texts):
                raise _late_import("it", name)

    def _named(self, values: Mapping[str, Any]) -> Any:
        """Walk variables, whose names name no files."""
        return [(name, self._plain(value)) for name, value in values.items()]

    def _plain(self, value: Any) -> Any:
        if isinstance(value, str | Path):
            self.mentions.add_text(str(value))
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) in (bytes, bytearray):
            return hashlib.blake2b(value).hexdigest()
        if type(value) in (tuple, frozenset):  # whether equal ones are shared is an accident
            return self._contents(value)
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return self._contents(value)

    def _contents(self, value: Any) -> Any:
        kind = type(value)
        if kind in (tuple, list):
            return kind.__name__, [self._plain(item) for item in value]
        if kind in (dict, types.MappingProxyType):
            return "dict", [(self._plain(key), self._plain(item)) for key, item in value.items()]
        if kind in (set, frozenset):
            items = sorted(value, key=lambda item: Fingerprint(item).value)
            return "set", [self._plain(item) for item in items]
        if kind is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, self._plain(value.tobytes())
        if isinstance(value, Path):
            self._paths.append(value)
            return "path", len(self._paths)
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if isinstance(value, types.CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            arity = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            compiled = value.co_code, value.co_exceptiontable, value.co_consts
            return self._plain(compiled), names, arity
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, type):
            if installed := self._installed(value):
                return installed, value.__qualname__
            body = {k: v for k, v in vars(value).items() if k not in _CLASS_PLUMBING}
            return value.__name__, self._plain(value.__bases__), self._named(body)
        return self._other(value)

    def _other(self, value: Any) -> Any:
        if isinstance(value, property):
            return self._plain((value.fget, value.fset))
        if isinstance(value, cached_property):
            return self._plain(value.func)
        if isinstance(value, types.MethodType):
            return self._plain((value.__func__, value.__self__))
        # These wrappers add nothing to what their function gives. Any other may hold state.
        if isinstance(value, staticmethod | classmethod | CACHED):
            return self._plain((type(value).__name__, value.__wrapped__))
        if is_jitted(value):
            return self._plain((type(value), value.py_func, value.targetoptions))
        try:
            reduced = value.__reduce_ex__(4)
        except Exception as error:
            raise ValueError(
                f"it holds a {type(value).__name__}, which cannot be sent to a worker ({error}); "
                "create that inside the function"
            ) from None
        if isinstance(reduced, str):  # known by its name, like a NumPy ufunc
            home = sys.modules.get(_module_name(value))
            version = self._module(home) if home and is_compiled(home) else self._installed(value)
            return version, reduced
        parts = tuple(list(part) if isinstance(part, Iterator) else part for part in reduced)
        return self._plain(parts)

    def _function(self, function: types.FunctionType) -> Any:
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        if installed := self._installed(function):
            claimed = _package_version((function.__module__ or "").partition(".")[0])
            if claimed and "<locals>" not in function.__qualname__:
                return installed, function.__qualname__
            # Made at run time. singledispatch's cache depends on past calls; its registry is all.
            state = getattr(function, "registry", None) or (captured, vars(function))
            return installed, function.__code__.co_qualname, self._plain(state)
        code = list(_instructions(function.__code__))
        for step in code:
            if step.opname == "IMPORT_NAME" and not _package_version(step.argval.partition(".")[0]):
                raise _late_import(function.__name__, step.argval)
        self.mentions.add_function(function, code)
        names = dict.fromkeys(s.argval for s in code if s.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
        reached = {
            name: function.__globals__[name] for name in names if name in function.__globals__
        }
        defaults = function.__defaults__, function.__kwdefaults__
        held = function.__code__, defaults, captured, vars(function)
        return self._plain(held), self._named(reached)

    def _module(self, module: types.ModuleType) -> Any:
        if installed := self._installed(module):
            return installed, module.__name__
        if is_compiled(module):
            return file_digest(Path(str(module.__file__)))
        return self._named(module_contents(module))

    def _installed(self, value: Any) -> str | None:
        """Give the version of the package that defines a value, or None for the user's code."""
        name = _module_name(value)
        if not is_users(value):
            return _package_version(name.partition(".")[0])
        if name != "__main__" and name in sys.modules and not is_compiled(sys.modules[name]):
            self.users_modules.add(sys.modules[name])
        return None


def is_users(value: Any) -> bool:
    """Whether a module, function or class is the user's, and not an installed package's."""
    package = _module_name(value).partition(".")[0]
    # A helper may have the name of an installed package, so its file decides where it has one.
    if isinstance(value, types.ModuleType):
        is_namesake = is_users_module(value)
    else:
        functions = vars(value).values() if isinstance(value, type) else [value]
        files = (f.__globals__.get("__file__") for f in functions if _is_function_of(f, package))
        is_namesake = any(map(is_users_source, filter(None, files)))
    return is_namesake or _package_version(package) is None


def is_jitted(value: Any) -> bool:
    """Whether numba compiles this function."""
    return type(value).__module__.startswith("numba.") and hasattr(value, "py_func")


def module_contents(module: types.ModuleType) -> dict[str, Any]:
    """Give what a module defines or imports, without what Python adds."""
    return {name: value for name, value in vars(module).items() if not name.startswith("__")}


def _module_name(value: Any) -> str:
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, types.FunctionType):  # a decorator's wrapper borrows its __module__
        return value.__globals__.get("__name__", "")
    return getattr(value, "__module__", type(value).__module__) or ""


def _is_function_of(value: Any, package: str) -> bool:
    is_function = isinstance(value, types.FunctionType)
    return is_function and _module_name(value).partition(".")[0] == package


def _is_users_module_name(name: str) -> bool:
    package = name.partition(".")[0]
    if not package.isidentifier() or package == "__main__":
        return False
    exists = package in sys.modules or importlib.util.find_spec(package)
    return bool(exists) and _package_version(package) is None


def _late_import(who: str, module: str) -> ValueError:
    return ValueError(
        f"{who} imports {module or 'a module'} while it runs, where a change would go unnoticed; "
        "import it at the top of the file"
    )


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


@cache
def _package_version(package: str) -> str | None:
    if package in PACKAGES:
        return code_version((package,))
    if package == "__main__":
        return None
    if package in sys.stdlib_module_names:
        return f"Python {sys.version_info.major}.{sys.version_info.minor}"
    if package in sys.modules:
        spec = getattr(sys.modules[package], "__spec__", None)
    else:
        spec = importlib.util.find_spec(package) if package else None
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    if not place or not is_installed(place):
        return None
    # A record lists the hash of every file, so a reinstall under one version number counts too.
    owners = map(importlib.metadata.distribution, _owners().get(package, []))
    records = [(owner.version, owner.read_text("RECORD") or "") for owner in owners]
    return digest(package, records or file_digest(Path(place)))


_owners = cache(importlib.metadata.packages_distributions)
