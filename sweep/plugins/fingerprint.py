"""A hash of a Python object's behaviour: its code, and every value that the code can reach."""

import dis
import hashlib
import importlib.metadata
import importlib.util
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sweep.store.keys import PACKAGES, code_version, digest, file_digest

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
    own_modules : set of modules
        The user's imported modules that the object relies on.
    """

    def __init__(self, target: Any) -> None:
        self.own_modules: set[types.ModuleType] = set()
        self._seen: dict[int, tuple[int, Any]] = {}
        self.value = digest(self._plain(target))

    def _plain(self, value: Any) -> Any:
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
            return "set", sorted(Fingerprint(item).value for item in value)
        if kind is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, self._plain(value.tobytes())
        if isinstance(value, Path):
            return file_digest(value) if value.is_file() else str(value)
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if isinstance(value, types.CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            arity = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            return self._plain(
                (value.co_code, value.co_exceptiontable, value.co_consts, names, arity)
            )
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, type):
            if installed := self._installed(value.__module__):
                return installed, value.__qualname__
            body = {k: v for k, v in vars(value).items() if k not in _CLASS_PLUMBING}
            return self._plain((value.__name__, value.__bases__, body))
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
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            return self._plain((type(value), value.py_func, value.targetoptions))
        try:
            reduced = value.__reduce_ex__(4)
        except Exception as error:
            raise ValueError(
                f"it holds a {type(value).__name__}, which cannot be sent to a worker ({error}); "
                "create that inside the function"
            ) from None
        if isinstance(reduced, str):  # known by its name, like a NumPy ufunc
            return self._installed(getattr(value, "__module__", type(value).__module__)), reduced
        parts = tuple(list(part) if isinstance(part, Iterator) else part for part in reduced)
        return self._plain(parts)

    def _function(self, function: types.FunctionType) -> Any:
        captured = [cell.cell_contents for cell in function.__closure__ or ()]
        # The globals name the true home of a decorator's wrapper, which borrows __module__.
        if installed := self._installed(function.__globals__.get("__name__", "")):
            if not is_own(function.__module__) and "<locals>" not in function.__qualname__:
                return installed, function.__qualname__
            # Made at run time. singledispatch's cache depends on past calls; its registry is all.
            state = getattr(function, "registry", None) or (captured, vars(function))
            return installed, function.__code__.co_qualname, self._plain(state)
        code = list(_instructions(function.__code__))
        for step in code:
            if step.opname == "IMPORT_NAME" and not self._installed(step.argval):
                raise ValueError(
                    f"{function.__name__} imports {step.argval or 'a module'} in its body, where "
                    "a change would go unnoticed; import it at the top of the file"
                )
        names = dict.fromkeys(s.argval for s in code if s.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
        reached = {
            name: function.__globals__[name] for name in names if name in function.__globals__
        }
        defaults = function.__defaults__, function.__kwdefaults__
        return self._plain((function.__code__, defaults, captured, reached, vars(function)))

    def _module(self, module: types.ModuleType) -> Any:
        if installed := self._installed(module.__name__):
            return installed, module.__name__
        return self._plain({k: v for k, v in vars(module).items() if not k.startswith("__")})

    def _installed(self, module_name: str | None) -> str | None:
        """Give the version of an installed module, or None for the user's own code."""
        name = module_name or ""
        version = _package_version(name.partition(".")[0])
        if version is None and name != "__main__" and name in sys.modules:
            self.own_modules.add(sys.modules[name])
        return version


def is_own(module_name: str | None) -> bool:
    """Whether a module is the user's, and not part of an installed package."""
    return _package_version((module_name or "").partition(".")[0]) is None


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


@cache
def _package_version(package: str) -> str | None:
    if package in PACKAGES:
        return code_version((package,))
    if package in sys.stdlib_module_names:
        return f"Python {sys.version_info.major}.{sys.version_info.minor}"
    spec = None if package in ("", "__main__") else importlib.util.find_spec(package)
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
    roots = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("platlib")]
    if not place or not any(Path(place).is_relative_to(root) for root in roots):
        return None
    # A record lists the hash of every file, so a reinstall under one version number counts too.
    owners = map(importlib.metadata.distribution, _owners().get(package, []))
    records = [(owner.version, owner.read_text("RECORD") or "") for owner in owners]
    return digest(package, records or file_digest(Path(place)))


_owners = cache(importlib.metadata.packages_distributions)
