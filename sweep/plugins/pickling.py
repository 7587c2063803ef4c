"""Pickling the user's code by value, so that each copy that is loaded shares nothing."""

import importlib
import io
import marshal
import types
from functools import lru_cache
from typing import Any

import cloudpickle

from sweep.study.importing import is_compiled

from .fingerprint import CACHED, Fingerprint, is_jitted, is_users, module_contents

_CLASS_MAKERS = ("_make_skeleton_class", "_make_skeleton_enum")


def by_value(value: Any, modules: set[types.ModuleType]) -> bytes:
    """Pickle a value, with all that it uses of some imported modules."""
    already = cloudpickle.list_registry_pickle_by_value()
    added = [module for module in modules if module.__name__ not in already]
    try:
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        buffer = io.BytesIO()
        _Pickler(buffer).dump(value)
        return buffer.getvalue()
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # cloudpickle drops the file's name, which errors need. Version 2 gives repeatable bytes.
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value, 2),)
        if isinstance(value, types.ModuleType) and is_users(value):
            if is_compiled(value):
                return importlib.import_module, (value.__name__,)
            place = {"__file__": getattr(value, "__file__", None)}
            return types.ModuleType, (value.__name__,), module_contents(value) | place
        # A cached function would otherwise go by a name that no worker can import.
        if isinstance(value, CACHED) and is_users(value):
            return _cached, (value.__wrapped__, value.cache_parameters())
        # numba reuses compiled code by this id, although a global that it froze may have changed.
        if is_jitted(value) and is_users(value):
            states = value._reduce_states() | {"uuid": Fingerprint(value).value}
            return _jitted, (type(value), states)
        reduced = super().reducer_override(value)
        # With its tracking id, cloudpickle would give all copies one class, and its attributes.
        if reduced is not NotImplemented and reduced[0].__name__ in _CLASS_MAKERS:
            maker, (*arguments, _, extra), *rest = reduced
            return maker, (*arguments, None, extra), *rest
        return reduced


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _jitted(kind: Any, states: dict[str, Any]) -> Any:
    return kind._rebuild(**states)
