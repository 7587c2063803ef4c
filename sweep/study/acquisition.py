"""The [acquisition] of a study file, or its [[acquisition]] blocks: camera, orbit and dose."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

import recon
from recon import simulation

from .documents import suggestion
from .values import (
    Count,
    Energy,
    Lower,
    NonNegative,
    Number,
    OneOrMore,
    Positive,
    Section,
    Whole,
    any_case,
)

IsotopeName = Literal["In-111", "Ga-67", "Tc-99m", "I-123", "Lu-177"]

FEWEST_COUNTS, MOST_COUNTS = 100, 1e13
_HIGHEST_COUNT_FACTOR = 100
_SHORTEST_ARC_DEG = 10
_DIMENSIONS = ("hole_mm", "septa_mm", "length_mm")
_INTRINSIC_BESIDE_A_BLUR_MM = 4.1


class CollimatorSettings(Section):
    """A collimator by its name, by its holes, or by its blur alone."""

    name: Annotated[str, Lower] | None = None
    hole_mm: Annotated[Number, Field(ge=0.2, le=20)] | None = None
    septa_mm: Annotated[Positive, Field(le=10)] | None = None
    length_mm: Annotated[Number, Field(ge=10, le=200)] | None = None
    hole_shape: Annotated[Literal["hexagonal", "square"], Lower] | None = None
    fwhm0_mm: Annotated[NonNegative, Field(le=50)] | None = None
    slope: Annotated[NonNegative, Field(le=0.5)] | None = None
    intrinsic_fwhm_mm: Annotated[NonNegative, Field(le=50)] | None = None

    @property
    def is_blur_alone(self) -> bool:
        return self.changes("fwhm0_mm", "slope")

    def build(self, isotope: "simulation.Isotope") -> "simulation.ParallelHoles | recon.Collimator":
        """Give the collimator. What is not stated is the named one's, or the isotope's usual."""
        holes = simulation.COLLIMATORS[self.name or isotope.usual_collimator]
        stated = self.model_dump(exclude={"name"}, exclude_none=True)
        if not self.is_blur_alone:
            return replace(holes, **stated)
        usual = holes.blur(isotope.photopeaks_kev[0])
        return replace(usual, **{"intrinsic_fwhm_mm": _INTRINSIC_BESIDE_A_BLUR_MM} | stated)

    @model_validator(mode="before")
    @classmethod
    def _by_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.name is not None and self.name not in simulation.COLLIMATORS:
            remedy = suggestion(self.name, list(simulation.COLLIMATORS))
            raise ValueError(f"there is no collimator {self.name!r}; {remedy}")
        if self.is_blur_alone and self.changes("name", "hole_shape", *_DIMENSIONS):
            raise ValueError("fwhm0_mm and slope follow from the holes; give one or the other")
        missing = [name for name in _DIMENSIONS if getattr(self, name) is None]
        if self.name is None and missing and self.changes(*_DIMENSIONS):
            raise ValueError(f"{missing[0]} is missing; set it, or a name to take it from")
        if self.hole_mm and self.length_mm and self.length_mm < 4 * self.hole_mm:
            raise ValueError("length_mm must be at least 4 times hole_mm")
        return self


class Acquisition(Section):
    """The camera, the orbit and the dose."""

    name: Annotated[str, Field(min_length=1, max_length=200, pattern=r"^\P{Cc}*$")] | None = None
    isotope: Annotated[IsotopeName, any_case(IsotopeName)]
    counts: Annotated[Number, Field(ge=FEWEST_COUNTS, le=MOST_COUNTS)] | None = None
    equal_counts: bool = False
    activity_mbq: Annotated[Positive, Field(le=1e5)] | None = None
    activity_in: str | None = None
    time_per_view_s: Annotated[Positive, Field(le=1e5)] | None = None
    count_levels: Annotated[Count, Field(le=1000)] = 1
    count_range: tuple[Positive, Positive] = (0.82, 1.12)
    simulator: Annotated[Literal["analytic", "monte-carlo"], Lower] = "analytic"
    matrix: Annotated[Whole, Field(ge=16, le=512)] = 128
    voxel_mm: Annotated[Number, Field(ge=0.2, le=50)] | None = None
    oversampling: Annotated[Count, Field(le=4)] = 2
    views: Annotated[Count, Field(le=1024)] = 120
    start_deg: Number = 0.0
    arc_deg: Annotated[Number, Field(ge=-360, le=360)] = 360.0
    orbit: Annotated[Literal["fixed", "contour"], Lower] = "fixed"
    radius_mm: OneOrMore[Annotated[Positive, Field(le=1000)]] = (250.0,)
    gap_mm: Annotated[NonNegative, Field(le=300)] = 20.0
    collimator: CollimatorSettings = CollimatorSettings()
    photopeaks_kev: OneOrMore[Energy] | None = None
    window_percent: Annotated[Positive, Field(le=60)] = 15.0
    scatter_window_kev: Annotated[Positive, Field(le=100)] = 8.0
    upper_scatter_window: bool = True
    energy_resolution: Annotated[NonNegative, Field(le=0.5)] = 0.10
    crystal_mm: Annotated[Positive, Field(le=100)] = 9.5
    crystal_escape: bool = True
    absorption: tuple[tuple[Energy, Annotated[Positive, Field(le=1)]], ...] = ()
    photons: Annotated[Count, Field(le=10**11)] | None = None
    lesion_photons: Annotated[Count, Field(le=10**9)] = 50_000

    @property
    def peak_energies_kev(self) -> tuple[float, ...]:
        usual = simulation.ISOTOPES[self.isotope].photopeaks_kev
        return tuple(sorted(self.photopeaks_kev or usual))

    def head(self) -> "simulation.CameraHead":
        """Give the collimator and the crystal, with the photopeaks' windows."""
        half = self.window_percent / 200
        return simulation.CameraHead(
            self.collimator.build(simulation.ISOTOPES[self.isotope]),
            tuple(
                simulation.Window(e * (1 - half), e * (1 + half)) for e in self.peak_energies_kev
            ),
            self.energy_resolution,
            self.crystal_mm,
            self.absorption,
            self.crystal_escape,
        )

    def resolved(self) -> dict[str, Any]:
        """Give the defaults that depend on the isotope, and the camera's figures in air."""
        head, isotope = self.head(), simulation.ISOTOPES[self.isotope]
        sensitivity = head.sensitivity_cps_per_mbq(isotope)
        numbers = ", ".join(f"{name} {value}" for name, value in vars(head.collimator).items())
        named = (name for name, holes in simulation.COLLIMATORS.items() if holes == head.collimator)
        return {
            "acquisition.collimator": next(named, numbers),
            "acquisition.photopeaks_kev": ", ".join(f"{e:g}" for e in self.peak_energies_kev),
            "acquisition.fwhm_at_100_mm": round(float(head.mean_blur(isotope).fwhm_mm(100)), 2),
            "acquisition.sensitivity_cps_per_mbq": sensitivity and float(f"{sensitivity:.4g}"),
            "acquisition.counts": self.counts,
        }

    @model_serializer(mode="wrap")
    def _without_the_other_orbit(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused = "radius_mm" if self.orbit == "contour" else "gap_mm"
        return {name: value for name, value in dump(self).items() if name != unused}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.count_range[0] > self.count_range[1]:
            raise ValueError("count_range must give the lower factor first")
        for name in ("crystal_mm", "crystal_escape"):
            if self.absorption and self.changes(name):
                raise ValueError(f"{name} has no effect beside absorption; remove one of them")
        if self.count_range[1] > _HIGHEST_COUNT_FACTOR:
            raise ValueError("count_range gives factors of counts, such as [0.8, 1.2]")
        stated = self.model_fields_set & {"count_range", "count_levels"} == {"count_range"}
        if self.count_levels == 1 and (stated or self.changes("count_range")):
            raise ValueError("count_range has no effect with one count level; raise count_levels")
        if self.window_percent < 1:
            raise ValueError(
                f"window_percent is {self.window_percent:g}; write a window of 15% as 15"
            )
        return self

    @model_validator(mode="after")
    def _orbit_is_whole(self) -> Self:
        if len(self.radius_mm) not in (1, self.views):
            raise ValueError(
                f"radius_mm lists {len(self.radius_mm)} radii for {self.views} views; "
                "give one radius, or one for each view"
            )
        if abs(self.arc_deg) < _SHORTEST_ARC_DEG:
            raise ValueError(
                f"arc_deg is {self.arc_deg:g}, too short for a tomography; it is in degrees, and a "
                "full orbit is 360, or -360 clockwise"
            )
        if self.orbit == "contour" and self.changes("radius_mm"):
            raise ValueError("radius_mm has no effect on a contour orbit; set gap_mm instead")
        if self.orbit == "fixed" and self.changes("gap_mm"):
            raise ValueError('gap_mm needs orbit = "contour"')
        return self

    @model_validator(mode="after")
    def _has_one_dose(self) -> Self:
        self.check_one_of("counts", "activity_mbq")
        if self.activity_mbq is None:
            if self.counts is None:
                raise ValueError("set either activity_mbq and time_per_view_s, or counts")
            for name in ("time_per_view_s", "activity_in"):
                if self.changes(name):
                    raise ValueError(f"{name} has no effect beside counts; set activity_mbq")
        elif self.equal_counts:
            raise ValueError("equal_counts needs counts, in place of activity_mbq")
        elif self.time_per_view_s is None:
            raise ValueError("activity_mbq needs time_per_view_s; set it")
        elif self.collimator.is_blur_alone:
            raise ValueError(
                "a collimator given by its blur has no known sensitivity, so activity_mbq gives "
                "no counts; name the collimator or give its holes, or set counts"
            )
        return self

    @model_validator(mode="after")
    def _septa_stop_the_isotope(self) -> Self:
        isotope = simulation.ISOTOPES[self.isotope]
        holes = self.collimator.build(isotope)
        if isinstance(holes, simulation.ParallelHoles):
            holes.check_stops(isotope, self.peak_energies_kev)
        return self


def check_names(blocks: Sequence[Acquisition]) -> None:
    """Refuse blocks that their names cannot tell apart."""
    names = [block.name for block in blocks]
    if len(names) > 1 and None in names:
        raise ValueError("each of several blocks needs a name")
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two are named {name!r}; rename one")
        if name in Acquisition.model_fields:
            raise ValueError(f"{name!r} is the name of a setting; rename the block")
