"""Naming the user's own algorithm, postfilter or observer in a study."""

import inspect
from collections.abc import Collection, Iterator
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
    model_validator,
)

from .definitions import Definitions
from .documents import validated
from .importing import import_afresh
from .plugin_errors import described
from .values import Section, Whole, existing_file, folder_of, registered_name


class Loaded:
    """A Python object, and the text that stands for it in a manifest."""

    def __init__(self, given: Any, folder: Path) -> None:
        self._given, self._folder = given, folder
        is_name = isinstance(given, str)
        self.text = given if is_name else f"{getattr(given, '__module__', '')}:{label_of(given)}"
        self.target = _imported(given, folder) if is_name else given
        self.definitions = Definitions(self.target)

    def reload(self) -> None:
        """Import it again, if it was given by name."""
        if isinstance(self._given, str):
            self.target = _imported(self._given, self._folder)


def label_of(given: Any) -> str:
    """Name a plug-in in the results: by its attribute, its function or its class."""
    if isinstance(given, dict):
        given = given.get("use")
    if isinstance(given, str):
        return given.rpartition(":")[2]
    return getattr(given, "__name__", type(given).__name__)


def _loaded(given: Any, info: ValidationInfo) -> Loaded:
    return given if isinstance(given, Loaded) else Loaded(given, folder_of(info))


def _imported(given: str, folder: Path) -> Any:
    where, colon, attribute = given.strip().rpartition(":")
    if not (where and colon and attribute):
        raise ValueError(f"{given!r} must be module:object or file.py:object")
    try:
        return reduce(getattr, attribute.split("."), import_afresh(where, folder))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise ValueError(f"cannot load {given!r}: {described(error)}") from error


def _file_or_folder(path: Path, info: ValidationInfo) -> Path:
    found = (folder_of(info) / path.expanduser()).absolute()
    return found if found.is_dir() else existing_file(path, info)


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
        Files or folders that the results depend on, passed as keywords with absolute paths.
    reach_slices : int, optional
        For a postfilter: how many slices on each side affect a slice. By default all do.
    """

    use: Annotated[Any, PlainValidator(_loaded), PlainSerializer(_dumped)]
    parameters: dict[str, Annotated[Any, PlainSerializer(_dumped)]] = {}
    files: dict[str, Annotated[Path, AfterValidator(_file_or_folder)]] = {}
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


def reloaded(study: Any) -> Any:
    """Give a study whose plug-ins are what their files hold now, checked again."""
    plugins = {plugin.use for plugin in _plugins_in(study)}
    for loaded in plugins:
        loaded.reload()
    return study.with_overrides({}) if plugins else study


def _plugins_in(value: Any) -> Iterator[Plugin]:
    if isinstance(value, Plugin):
        yield value
    elif isinstance(value, Section | dict):
        yield from _plugins_in(tuple(dict(value).values()))
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _plugins_in(item)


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
