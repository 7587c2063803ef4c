"""What a named collimator makes of measured windows, and the step from counts to Bq/mL."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from recon import Collimator
from recon.io import EnergyWindow, Projections, Volume
from recon.simulation import COLLIMATORS, ISOTOPES, CameraHead, Isotope, Window
from recon.simulation.camera import DECAYS_PER_MBQ_S
from sweep.study.documents import suggestion

from .account import say

_CENTRED_WITHIN = 0.02  # of the energy, for a window to name its isotope
_USUAL_HALF_WINDOW = 0.1


class Calibration(NamedTuple):
    """What turns counts into activity. The sensitivity is the user's unless it ``is_modelled``."""

    cps_per_mbq: float
    time_per_view_s: float
    is_modelled: bool

    def in_bq_per_ml(self, image: Volume) -> Volume:
        """Convert an image in counts per view and voxel."""
        z_mm, y_mm, x_mm = image.voxel_mm
        counts_per_bq = self.cps_per_mbq / DECAYS_PER_MBQ_S * self.time_per_view_s
        values = image.values / (counts_per_bq * z_mm * y_mm * x_mm / 1000)
        return replace(image, values=values, unit="Bq/mL")

    def say(self, *, has_map: bool, has_flanks: bool) -> None:
        notes = ["the sensitivity is modelled; measure it to quantify"] * self.is_modelled
        notes += ["without --mu, attenuation leaves the values too low"] * (not has_map)
        notes += ["without --lower, any scatter leaves the values too high"] * (not has_flanks)
        figures = f"{self.cps_per_mbq:.4g} cps/MBq, {self.time_per_view_s:g} s a view"
        say("Calibration", figures, notes=notes)


@dataclass(frozen=True)
class CameraOptions:
    """A collimator by its ``name`` or by its ``blur``, and what a calibration needs."""

    name: str | None
    blur: Collimator | None
    isotope: str | None
    time_per_view_s: float | None
    cps_per_mbq: float | None

    def __post_init__(self) -> None:
        if self.isotope and not self.name:
            raise ValueError("--isotope serves a named --collimator; name one, or remove it.")
        for option, value in (
            ("--time-per-view-s", self.time_per_view_s),
            ("--sensitivity-cps-per-mbq", self.cps_per_mbq),
        ):
            if value is not None and not 0 < value < math.inf:
                raise ValueError(f"{option} must be finite and > 0, got {value:g}.")

    def for_scan(
        self, scan: Projections, peaks: Sequence[EnergyWindow]
    ) -> tuple[Collimator | None, Calibration | None]:
        """Give the blur, and a calibration if both the time and the sensitivity are known."""
        blur, cps_per_mbq = self.blur, self.cps_per_mbq
        seconds = self.time_per_view_s or scan.time_per_view_s
        if self.name:
            named = _named_camera(self.name, self.isotope, peaks)
            blur, cps_per_mbq = named.blur, cps_per_mbq or named.cps_per_mbq
            say("Isotope", named.isotope)
        if self.time_per_view_s and not cps_per_mbq:
            raise ValueError(
                "--time-per-view-s needs --sensitivity-cps-per-mbq, or a named --collimator and a "
                "file that states the photopeak's energies."
            )
        if self.cps_per_mbq and not seconds:
            raise ValueError(f"{scan.name} states no time; give --time-per-view-s.")
        if not (cps_per_mbq and seconds):
            return blur, None
        return blur, Calibration(cps_per_mbq, seconds, is_modelled=not self.cps_per_mbq)


class _NamedCamera(NamedTuple):
    """The blur and the sensitivity in air. That is None if a window states no energies."""

    isotope: str
    blur: Collimator
    cps_per_mbq: float | None


def _named_camera(
    collimator: str, isotope_name: str | None, peaks: Sequence[EnergyWindow]
) -> _NamedCamera:
    """Model a collimator in front of the usual crystal, with the file's photopeak windows."""
    if (holes := COLLIMATORS.get(collimator.lower())) is None:
        remedy = suggestion(collimator, list(COLLIMATORS))
        raise ValueError(
            f"--collimator takes three numbers or a name, not {collimator!r}; {remedy}"
        )
    are_stated = all(peak.ranges_kev for peak in peaks)
    windows = [Window(*limits) for peak in peaks for limits in peak.ranges_kev] * are_stated
    isotope = _isotope_named(isotope_name) if isotope_name else _isotope_at(windows)
    holes.check_stops(isotope)
    for window in windows:
        if not any(window.lower_kev < line.energy_kev < window.upper_kev for line in isotope.lines):
            raise ValueError(
                f"{isotope.name} has no line between {window.lower_kev:g} and "
                f"{window.upper_kev:g} keV; check --isotope and --peak."
            )
    usual = [
        Window(kev * (1 - _USUAL_HALF_WINDOW), kev * (1 + _USUAL_HALF_WINDOW))
        for kev in isotope.photopeaks_kev
    ]
    head = CameraHead(holes, tuple(windows or usual))
    sensitivity = head.sensitivity_cps_per_mbq(isotope) if are_stated else None
    return _NamedCamera(isotope.name, head.mean_blur(isotope), sensitivity)


def _isotope_named(name: str) -> Isotope:
    for isotope in ISOTOPES.values():
        if isotope.name.casefold() == name.casefold():
            return isotope
    raise ValueError(f"--isotope must be one of {', '.join(ISOTOPES)}; got {name!r}.")


def _isotope_at(windows: Sequence[Window]) -> Isotope:
    """Find the isotope on whose photopeaks all the windows are centred."""
    centres = [(window.lower_kev + window.upper_kev) / 2 for window in windows]
    for isotope in ISOTOPES.values():
        misses = [min(abs(kev / peak - 1) for peak in isotope.photopeaks_kev) for kev in centres]
        if misses and max(misses) < _CENTRED_WITHIN:
            return isotope
    raise ValueError("the photopeak's energies do not name the isotope; give --isotope.")
