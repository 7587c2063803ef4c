"""Pick the counts to reconstruct from the energy windows, and estimate their scatter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from recon.io import EnergyWindow, Projections, read_projections
from recon.projection.columns import Floats
from recon.simulation import smooth_scatter, tew

from .account import say


@dataclass(frozen=True, eq=False)
class Counted:
    """The counts ``(view, z, u)`` of one energy window."""

    counts: Floats
    window: EnergyWindow
    name: str

    def __str__(self) -> str:
        return f"{self.name}, {self.window}, {self.counts.sum(dtype=np.float64):,.0f} counts"


@dataclass(frozen=True)
class WindowOptions:
    """Windows by their numbers or their files: the photopeaks, and the flanks of each in turn."""

    peak: Sequence[str]
    lower: Sequence[str]
    upper: Sequence[str]
    widths_kev: Sequence[Sequence[float] | None]
    scatter_fwhm_mm: float

    def __post_init__(self) -> None:
        lower = len(self.lower)
        if lower not in (0, len(self.peak) or 1) or len(self.upper) not in (0, lower):
            raise ValueError("TEW needs one --lower for each --peak, and one --upper each or none.")
        if len(self.widths_kev) not in (0, lower):
            raise ValueError(
                "--widths-kev serves TEW; give it once for each --peak and its --lower."
            )

    @property
    def files(self) -> list[Path]:
        named = (*self.peak, *self.lower, *self.upper)
        return [Path(text) for text in named if not text.isdecimal()]

    def read_peaks(self, scan: Projections, overrides: Mapping[str, Any]) -> list[Counted]:
        peaks = [_choose_window(scan, text, "--peak", overrides) for text in self.peak or [""]]
        if len({one.name for one in peaks}) < len(peaks):
            raise ValueError("--peak names one window twice; name each once.")
        say("Photopeak", *map(str, peaks))
        return peaks

    def scatter_in(
        self, peaks: Sequence[Counted], scan: Projections, overrides: Mapping[str, Any]
    ) -> Floats | None:
        """Give the sum of the photopeaks' TEW estimates, if they have flanks."""
        if not self.lower:
            say("Scatter", "not corrected")
            return None
        scatter, fwhm_px = np.zeros_like(peaks[0].counts), self.scatter_fwhm_mm / scan.orbit.bin_mm
        for at, peak in enumerate(peaks):
            below, above = _choose_window(scan, self.lower[at], "--lower", overrides), None
            if self.upper:
                above = _choose_window(scan, self.upper[at], "--upper", overrides)
            widths_kev = self.widths_kev[at] if self.widths_kev else None
            scatter += _estimate_scatter(peak, below, above, widths_kev, fwhm_px)
            say("TEW", f"lower: {below}", f"upper: {above or 'none, taken as 0'}")
        share = scatter.sum() / (sum(peak.counts.sum() for peak in peaks) or 1)
        say("Scatter", f"{share:.1%} of the photopeak")
        return scatter


def _choose_window(
    scan: Projections, text: str, option: str, overrides: Mapping[str, Any]
) -> Counted:
    """Take the window that an option names: a number in ``scan``, or a file of the same orbit."""
    if not text or text.isdecimal():
        return _pick(scan, int(text) if text else None, option)
    other = read_projections(text, **overrides)
    if not other.orbit.matches(scan.orbit):
        raise ValueError(
            f"{option} {text} has other views or pixels than {scan.name}: "
            f"{'; '.join(other.orbit.describe())}."
        )
    return _pick(other, None, option)


def _pick(projections: Projections, number: int | None, option: str) -> Counted:
    """Take a window by its number, counted from 1. A file of one window needs none."""
    windows = projections.windows
    if not (len(windows) == 1 if number is None else 1 <= number <= len(windows)):
        listed = "; ".join(f"{n}: {window}" for n, window in enumerate(windows, start=1))
        raise ValueError(
            f"{option} must choose one of the windows of {projections.name} ({listed})."
        )
    index = (number or 1) - 1
    if (lowest := projections.counts[index].min()) < 0:
        raise ValueError(
            f"{projections.name} has counts down to {lowest:g}; give them as acquired, with no "
            "scatter subtracted."
        )
    name = f"window {index + 1} of {projections.name}"
    return Counted(projections.counts[index], windows[index], name)


def _estimate_scatter(
    peak: Counted,
    lower: Counted,
    upper: Counted | None,
    widths_kev: Sequence[float] | None,
    fwhm_px: float,
) -> Floats:
    """Give the smoothed TEW estimate. ``widths_kev`` are the peak's, the lower's, the upper's."""
    used = [peak, lower, *([upper] if upper else [])]
    if len({one.name for one in used}) < len(used):
        raise ValueError("--peak, --lower and --upper must be different windows.")
    for one in used:
        if len(one.window.ranges_kev) > 1:
            raise ValueError(f"TEW needs one range to a window, but {one.name} is {one.window}.")
        if not (one.window.ranges_kev or widths_kev):
            raise ValueError(
                f"{one.name} states no energies; give --widths-kev PEAK,LOWER[,UPPER]."
            )
    stated = [one for one in (lower, peak, upper) if one and one.window.ranges_kev]
    if stated != sorted(stated, key=lambda one: one.window.centre_kev or 0):
        raise ValueError(
            "--lower must lie below --peak and --upper above it, but in that order they are "
            f"{', '.join(str(one.window) for one in stated)}."
        )
    widths = widths_kev or [one.window.width_kev for one in used]
    if len(widths) != len(used):
        raise ValueError(f"--widths-kev needs {len(used)} widths, one a window; got {len(widths)}.")
    estimate = tew(
        lower.counts,
        upper.counts if upper else None,
        peak_kev=widths[0],
        lower_kev=widths[1],
        upper_kev=widths[2] if upper else None,
    )
    return smooth_scatter(estimate, fwhm_px)
