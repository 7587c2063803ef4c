"""Naming the user's own algorithm, postfilter or observer in a study."""

import inspect
from collections.abc import Collection
from functools import reduce
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
    model_validator,
)

from .documents import validated
from .importing import import_afresh
from .plugin_errors import described
from .values import File, Section, Whole, folder_of, registered_name


class Loaded:
    """A Python object, and the text that stands for it in a manifest."""

    def __init__(self, text: str, target: Any) -> None:
        self.text, self.target = text, target


def label_of(given: Any) -> str:
    """Name a plug-in in the results: by its attribute, its function or its class."""
    if isinstance(given, dict):
        given = given.get("use")
    if isinstance(given, str):
        return given.rpartition(":")[2]
    return getattr(given, "__name__", type(given).__name__)


def _loaded(given: Any, info: ValidationInfo) -> Loaded:
    if isinstance(given, Loaded):
        return given
    if not isinstance(given, str):
        return Loaded(f"{getattr(given, '__module__', '')}:{label_of(given)}", given)
    where, colon, attribute = given.strip().rpartition(":")
    if not (where and colon and attribute):
        raise ValueError(f"{given!r} must be module:object or file.py:object")
    try:
        return Loaded(
            given, reduce(getattr, attribute.split("."), import_afresh(where, folder_of(info)))
        )
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise ValueError(f"cannot load {given!r}: {described(error)}") from error


def _dumped(value: Any, info: SerializationInfo) -> Any:
    if info.mode != "json" or value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [_dumped(item, info) for item in value]
    return value.text if isinstance(value, Loaded) else f"{value!r:.200}"


class Plugin(Section):
    """A function or class of the user's, with its arguments.

    Attributes
    ----------
    use : str or object
        ``"module:object"``, ``"file.py:object"``, or the object itself.
    parameters : dict
        Passed as keywords.
    files : dict
        Files whose contents the results depend on, passed as keywords with absolute paths.
    reach_slices : int, optional
        For a postfilter: how many slices on each side affect a slice. By default all do.
    """

    use: Annotated[Any, PlainValidator(_loaded), PlainSerializer(_dumped)]
    parameters: dict[str, Annotated[Any, PlainSerializer(_dumped)]] = {}
    files: dict[str, File] = {}
    reach_slices: Annotated[Whole, Field(ge=0)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Plugin) else {"use": value}

    @classmethod
    def of(cls, given: Any) -> Self:
        """Load a plug-in outside a study."""
        return validated(cls, given if isinstance(given, dict) else {"use": given})

    def __str__(self) -> str:
        return self.use.text

    @property
    def label(self) -> str:
        return label_of(self.use.text)

    @property
    def keywords(self) -> dict[str, Any]:
        return self.parameters | self.files

    @property
    def iterates(self) -> bool:
        """Whether this algorithm yields iterates or is told how many to make."""
        target = self.use.target
        called = target if inspect.isroutine(target) else getattr(target, "func", target.__call__)
        return inspect.isgeneratorfunction(inspect.unwrap(called)) or self.accepts("iterations")

    def accepts(self, keyword: str) -> bool:
        """Whether it names an argument that its own parameters leave to the sweep."""
        return keyword in self._signature().parameters and keyword not in self.keywords

    def check_call(self, positional: int, offered: Collection[str]) -> None:
        """Refuse a plug-in that the sweep's call would not fit."""
        keywords = dict.fromkeys(filter(self.accepts, offered)) | self.keywords
        try:
            self._signature().bind(*[None] * positional, **keywords)
        except TypeError as error:
            raise ValueError(f"{self} cannot be called: {error}; check its parameters") from None

    def observer(self) -> Any:
        """Give the observer that it names."""
        try:
            return observer_from(self.use.target, self.keywords)
        except TypeError as error:
            raise ValueError(f"{self} is no observer: {error}.") from error
        except (Exception, SystemExit) as error:
            raise ValueError(f"the plug-in {self} failed: {described(error)}") from error

    def _signature(self) -> inspect.Signature:
        if not callable(self.use.target):
            raise ValueError(f"{self} is a {type(self.use.target).__name__}; name a function")
        return inspect.signature(self.use.target)


def observer_from(target: Any, keywords: dict[str, Any]) -> Any:
    """Give an observer as it is, or make one by calling a class or function with keywords."""
    is_ready = hasattr(target, "fit") and not inspect.isclass(target)
    if is_ready and keywords:
        raise TypeError("parameters need its class, and not an instance")
    observer = target if is_ready else target(**keywords)
    if not hasattr(observer, "fit"):
        raise TypeError("it needs a method fit(training)")
    return observer


def built_in_or_plugin(kind: str) -> BeforeValidator:
    """Validate a setting that names a built-in method of some kind, or a plug-in."""

    def validate(value: Any, info: ValidationInfo) -> str | Plugin:
        if not isinstance(value, str) or ":" in value:
            return validated(Plugin, value, folder=folder_of(info))
        return registered_name(kind, value, "module:object")

    return BeforeValidator(validate)
