"""The volumes that `reconstruct` takes beside the projections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from recon import io

from . import loading
from .account import say


@dataclass(frozen=True)
class MapOptions:
    """The files, and what they leave out. ``centre_mm`` is ``(z, y, x)``."""

    mu: Path | None
    regions: Path | None
    anatomy: Path | None
    unit: str | None
    energy_kev: float | None
    shape: Sequence[int] | None
    voxel_mm: Sequence[float] | None
    orientation: str | None
    centre_mm: Sequence[float] | None
    trust_orientation: bool

    def __post_init__(self) -> None:
        if self.mu is None and (self.unit or self.voxel_mm or self.shape or self.energy_kev):
            raise ValueError("--mu-unit, --mu-voxel-mm, --mu-shape and --energy-kev need --mu.")

    @property
    def files(self) -> list[Path]:
        return [path for path in (self.mu, self.regions, self.anatomy) if path]

    def read_mu(self, orbit: io.Orbit, peaks: Sequence[io.EnergyWindow]) -> io.Volume | None:
        """Give the attenuation map in 1/cm."""
        if self.mu is None:
            say("Attenuation", "not corrected")
            return None
        stated = {
            name: getattr(self, name) for name in ("shape", "voxel_mm", "orientation", "unit")
        }
        stored = loading.read_map(self.mu, orbit, **stated)
        kev = (
            peaks[0].centre_kev if self.energy_kev is None and len(peaks) == 1 else self.energy_kev
        )
        with loading.naming(loading.MAP_OPTIONS):
            mu = replace(stored, values=io.mu_per_cm_of(stored, kev))
        unit = f"unit {stored.unit or '1/cm'}" + (f", {kev:g} keV" if kev else "")
        largest = f"{unit}; largest value {mu.values.max():.4g} /cm"
        say("Attenuation", stored.name, stored.describe_grid(), largest, notes=stored.notes)
        return mu

    def read_regions(self) -> io.Volume | None:
        return self._read("Regions", self.regions)

    def read_anatomy(self) -> io.Volume | None:
        return self._read("Anatomy", self.anatomy)

    def _read(self, topic: str, path: Path | None) -> io.Volume | None:
        if path is None:
            return None
        with loading.naming({"orientation": loading.MAP_OPTIONS["orientation"]}):
            volume = io.read_volume(path, orientation=self.orientation)
        say(topic, volume.name, volume.describe_grid(), notes=volume.notes)
        return volume
