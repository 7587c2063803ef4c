"""The settings that a method brings with it: the fields of its dataclass, checked as any other."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import StrictBool, create_model

from sweep.methods import registry

from .values import NOT_BOOLEAN, NonNegative, Section

# These fields are filled from the axes, or from the settings that every block has.
_SUPPLIED = ("subsets", "beta", "potential", "fwhm_px")


def in_mm(name: str) -> str:
    """Name a setting in pixels in mm instead: ``cutoff_cycles_per_mm``. Others keep their name."""
    return f"{name.removesuffix('_px')}_mm" if name.endswith("_px") else name


@cache
def schema(method: type) -> type[Section]:
    """Describe a method's settings. One in pixels has a twin in mm, which is unset by default."""
    hints, settings = get_type_hints(method, include_extras=True), dict[str, Any]()
    for field in dataclasses.fields(method):
        if field.name in _SUPPLIED:
            continue
        hint = hints[field.name]
        plain = get_args(hint)[0] if get_origin(hint) is Annotated else hint
        default = ... if field.default is dataclasses.MISSING else field.default
        settings[field.name] = (
            StrictBool if plain is bool else Annotated[hint, NOT_BOOLEAN],
            default,
        )
        if in_mm(field.name) != field.name:
            settings[in_mm(field.name)] = NonNegative | None, None
    return create_model(method.__name__, __base__=Section, **settings)


def checked(method: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """Pick a method's settings from those given, check them, and add the defaults."""
    names = schema(method).model_fields
    settings = dict(schema(method).model_validate({k: v for k, v in given.items() if k in names}))
    for name in names:
        if (twin := in_mm(name)) == name:
            continue
        if twin in given and name in given:
            raise ValueError(f"{name} and {twin} are both set; keep one")
        del settings[twin if settings[twin] is None else name]
    return settings


def build(kind: str, name: str, given: Mapping[str, Any], voxel_mm: float | None = None) -> Any:
    """Make a method from checked settings. Those in mm become pixels, for the method to check."""
    in_px = {}
    for field in registry.field_names(registry.load(kind, name)):
        if field in given or (length := given.get(in_mm(field))) is None:
            continue
        if voxel_mm is None:
            raise ValueError(f"{name} takes {field}, and not {in_mm(field)}")
        in_px[field] = length * voxel_mm if field.endswith("_per_px") else length / voxel_mm
    try:
        return registry.build(kind, name, **given, **in_px)
    except ValueError as error:
        if not in_px:
            raise
        stated = ", ".join(f"{in_mm(field)} = {given[in_mm(field)]:g}" for field in in_px)
        raise ValueError(f"{stated} does not suit voxels of {voxel_mm:g} mm: {error}") from None
