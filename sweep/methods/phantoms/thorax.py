"""An adult thorax."""

from dataclasses import dataclass

from recon import phantoms
from sweep.methods.phantom import DEFAULT_MATRIX, BuiltInPhantom


@dataclass(frozen=True)
class ThoraxPhantom(BuiltInPhantom):
    sources = (*BuiltInPhantom.sources, "recon/phantoms/thorax.py")
    voxel_mm = 3.17
    field_mm = DEFAULT_MATRIX * voxel_mm
    sites = ("mediastinum",)

    def build(self) -> phantoms.Thorax:
        return phantoms.Thorax()
