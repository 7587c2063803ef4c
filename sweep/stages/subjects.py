"""Anatomies: ours by name, and the user's from files."""

from dataclasses import field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recon import phantoms
from sweep.methods.phantom import BuiltInPhantom
from sweep.store.keys import InputFiles, Recipe

_SOURCES = ("recon/phantoms", "recon/materials.py", "sweep/methods", "sweep/stages/subjects.py")


class Procedural(Recipe):
    """The pelvis or the thorax."""

    sources = _SOURCES

    phantom: BuiltInPhantom

    def build(self) -> Any:
        return self.phantom.build()


class FileInput(Recipe):
    """A volume or some projections on disk, and the keywords that their reader needs."""

    sources = ("recon/io",)

    files: InputFiles
    options: dict[str, Any]
    path: str = field(compare=False)

    def read(self, reader: Any) -> Any:
        self.files.check()
        return reader(self.path, **self.options)


class Measured(Recipe):
    """An anatomy from volumes, centred on the body or, to match projections, on their grid."""

    sources = _SOURCES

    volumes: dict[str, FileInput]
    zones: dict[str, FileInput]
    tissues: dict[int, phantoms.Tissue]
    attenuation_kev: float | None
    centre: str

    def build(self) -> Any:
        from recon.io import read_volume
        from recon.phantoms.measured import MeasuredAnatomy

        return MeasuredAnatomy(
            **{role: file.read(read_volume) for role, file in self.volumes.items()},
            zones={name: file.read(read_volume) for name, file in self.zones.items()},
            tissues=dict(sorted(self.tissues.items())),
            attenuation_kev=self.attenuation_kev,
            centre=self.centre,
        )


Subject = Procedural | Measured


class Surveyed(NamedTuple):
    """The length of a body along z, and the names of the tissues inside it."""

    length_mm: NDArray[np.float64]
    tissues: NDArray[np.str_]


class Survey(Recipe):
    """All that a plan needs of the user's volumes. It is stored, as they take long to read."""

    kind = "survey"
    sources = _SOURCES

    subject: Measured

    def take(self) -> Surveyed:
        anatomy = anatomy_of(self.subject)
        names = [tissue.name for tissue in anatomy.tissues[1:]]
        return Surveyed(np.array(anatomy.extent_mm[0]), np.array(names))


@lru_cache(maxsize=2)
def anatomy_of(subject: Subject) -> Any:
    """Build an anatomy, once in each process."""
    return subject.build()


@lru_cache(maxsize=3)
def voxelized(subject: Subject, grid: phantoms.Grid) -> phantoms.Phantom:
    """Sample an anatomy, once in each process."""
    return anatomy_of(subject).voxelize(grid)
