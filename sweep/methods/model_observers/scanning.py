"""The observers that score every pixel of the search region."""

from dataclasses import dataclass

import observers

CHANNEL_OBSERVER_SOURCES = tuple(
    f"observers/models/{name}.py"
    for name in ("background", "channels", "outputs", "protocol", "scanning", "signal")
)


@dataclass(frozen=True, kw_only=True)
class Hotelling(observers.CH):
    sources = CHANNEL_OBSERVER_SOURCES


@dataclass(frozen=True, kw_only=True)
class NonPrewhitening(observers.CNPW):
    sources = CHANNEL_OBSERVER_SOURCES


@dataclass(frozen=True, kw_only=True)
class MeanBackgroundNonPrewhitening(NonPrewhitening):
    mean_background: bool = True
