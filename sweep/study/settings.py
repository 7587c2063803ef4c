"""The sections of a study file. docs/study-file.md describes each setting."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from .values import (
    Axis,
    Count,
    Energy,
    Fwhm,
    Iteration,
    Lower,
    NonNegative,
    Number,
    OneOrMore,
    Positive,
    Section,
    Whole,
    any_case,
    listed,
    registered,
)

IsotopeName = Literal["In-111", "Ga-67", "Tc-99m", "I-123", "Lu-177"]

Contrast = Annotated[NonNegative, Field(le=10_000)]

MAX_LOCATIONS = 50_000
_HIGHEST_COUNT_FACTOR = 100
_SHORTEST_ARC_DEG = 10


class Collimator(Section):
    """Depth-dependent blur; the default is a medium-energy collimator."""

    fwhm0_mm: Annotated[NonNegative, Field(le=50)] = 3.70
    slope: Annotated[NonNegative, Field(le=0.5)] = 0.0597
    intrinsic_fwhm_mm: Annotated[NonNegative, Field(le=50)] = 4.1


class Acquisition(Section):
    """The camera, the orbit and the counts."""

    isotope: Annotated[IsotopeName, any_case(IsotopeName)]
    counts: Annotated[Number, Field(ge=100, le=1e13)]
    count_levels: Annotated[Count, Field(le=1000)] = 1
    count_range: tuple[Positive, Positive] = (0.82, 1.12)
    simulator: Annotated[Literal["analytic", "monte-carlo"], Lower] = "analytic"
    matrix: Annotated[Whole, Field(ge=16, le=512)] = 128
    voxel_mm: Annotated[Number, Field(ge=0.2, le=50)] | None = None
    oversampling: Annotated[Count, Field(le=4)] = 2
    views: Annotated[Count, Field(le=1024)] = 120
    start_deg: Number = 0.0
    arc_deg: Annotated[Number, Field(ge=-360, le=360)] = 360.0
    radius_mm: OneOrMore[Annotated[Positive, Field(le=1000)]] = (250.0,)
    collimator: Collimator = Collimator()
    photopeaks_kev: OneOrMore[Energy] | None = None
    window_percent: Annotated[Positive, Field(le=60)] = 15.0
    scatter_window_kev: Annotated[Positive, Field(le=100)] = 8.0
    upper_scatter_window: bool = True
    energy_resolution: Annotated[NonNegative, Field(le=0.5)] = 0.10
    crystal_mm: Positive = 9.5
    absorption: tuple[tuple[Energy, Annotated[Positive, Field(le=1)]], ...] = ()
    photons: Annotated[Count, Field(le=10**11)] = 16_000_000
    lesion_photons: Annotated[Count, Field(le=10**9)] = 50_000

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.radius_mm) not in (1, self.views):
            raise ValueError(
                f"radius_mm lists {len(self.radius_mm)} radii for {self.views} views; "
                "give one radius, or one for each view"
            )
        if self.count_range[0] > self.count_range[1]:
            raise ValueError("count_range must give the lower factor first")
        if self.absorption and self.changes("crystal_mm"):
            raise ValueError("crystal_mm has no effect beside absorption; remove one of them")
        if self.count_range[1] > _HIGHEST_COUNT_FACTOR:
            raise ValueError("count_range gives factors of counts, such as [0.8, 1.2]")
        stated = self.model_fields_set & {"count_range", "count_levels"} == {"count_range"}
        if self.count_levels == 1 and (stated or self.changes("count_range")):
            raise ValueError("count_range has no effect with one count level; raise count_levels")
        if abs(self.arc_deg) < _SHORTEST_ARC_DEG:
            raise ValueError(
                f"arc_deg is {self.arc_deg:g}, too short for a tomography; it is in degrees, and a "
                "full orbit is 360, or -360 clockwise"
            )
        if self.window_percent < 1:
            raise ValueError(
                f"window_percent is {self.window_percent:g}; write a window of 15% as 15"
            )
        return self


class PopulationSettings(Section):
    """How the patients differ, and how many lesions each has at most."""

    vary: Annotated[tuple[Annotated[Literal["uptake"], Lower], ...], BeforeValidator(listed)] = (
        "uptake",
    )
    lesions_per_patient: Annotated[Count, Field(le=50)] = 1


class Lesions(Section):
    """Where the lesions are, and how many train the observers."""

    locations: Annotated[Whole, Field(ge=4, le=MAX_LOCATIONS)] = 225
    training: Annotated[Whole, Field(ge=2)] | None = None
    sites: Axis[str] | None = None
    reference: str | None = None
    diameter_mm: Annotated[Positive, Field(le=100)] = 10.0
    distance_edges_mm: Axis[Positive] = (7.9, 12.7)
    distance_shares: OneOrMore[NonNegative] | None = None
    min_gap_slices: Annotated[Count, Field(le=1024)] | None = None
    min_gap_mm: Annotated[Positive, Field(le=1000)] | None = None
    contrasts: Axis[Contrast] | None = None
    contrast_scale: Annotated[NonNegative, Field(le=100)] = 1.0
    training_contrast: Annotated[Contrast, Field(gt=0)] | None = None

    @property
    def training_count(self) -> int:
        """How many of the locations train the observers: a third, unless set."""
        return self.training or max(2, self.locations // 3)

    @property
    def test_count(self) -> int:
        return self.locations - self.training_count

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.check_one_of("min_gap_slices", "min_gap_mm")
        if self.test_count < 2:
            raise ValueError(
                f"training = {self.training_count} leaves fewer than 2 of the {self.locations} "
                "locations to test; lower it or raise locations"
            )
        if self.contrast_scale != 1 and self.contrasts is None:
            raise ValueError("contrast_scale scales only mixed contrasts; edit axes.contrast")
        return self

    @model_validator(mode="after")
    def _shares_fit_the_edges(self) -> Self:
        edges, shares = self.distance_edges_mm, self.distance_shares
        if shares is None:
            if self.changes("distance_edges_mm"):
                raise ValueError("distance_edges_mm has no effect without distance_shares")
        elif list(edges) != sorted(edges) or len(shares) != len(edges) + 1:
            raise ValueError(
                "distance_shares needs one more value than distance_edges_mm, which must rise"
            )
        elif abs(sum(shares) - 1) > 0.02:
            raise ValueError(f"distance_shares must add up to 1, got {sum(shares):g}")
        return self


class Reading(Section):
    """How model observers read, and how a mark is scored."""

    radius_px: Positive | None = None
    radius_mm: Positive | None = None
    margin_px: Annotated[NonNegative, Field(le=100)] | None = None
    margin_mm: Annotated[NonNegative, Field(le=400)] | None = None
    covariance_cases: Annotated[Count, Field(le=20_000)] = 225
    channels: Annotated[
        Literal["dog", "sparse-dog", "dense-dog", "square", "gabor", "laguerre-gauss"], Lower
    ] = "dog"
    channel_constants: dict[str, int | float] = {}
    rating_noise: NonNegative = 0.0
    channel_noise: NonNegative = 0.0
    search_noise: NonNegative = 0.0
    displayed: bool = False
    display_scale: Annotated[Literal["volume", "lesion-peaks"], Lower] = "volume"
    display_zoom: Annotated[Count, Field(le=8)] = 1

    @model_validator(mode="after")
    def _one_unit_each(self) -> Self:
        self.check_one_of("radius_px", "radius_mm")
        self.check_one_of("margin_px", "margin_mm")
        return self


class Measure(Section):
    """What is measured on the images, beside the observers' readings."""

    metrics: Annotated[
        tuple[Annotated[str, registered("metric")], ...], BeforeValidator(listed)
    ] = ()


class Storage(Section):
    """What the store keeps."""

    keep_images: Annotated[Whole, Field(ge=0)] | None = None


class Axes(Section):
    """The grid. Any other key is the dotted name of a scalar setting."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Axis[bool | int | float | str]] = Field(init=False)

    iteration: Axis[Iteration] | None = None
    fwhm: Axis[Fwhm] | None = None
    beta: Axis[NonNegative] | None = None
    contrast: Axis[Contrast] | None = None
    realization: Axis[Annotated[Whole, Field(ge=0, le=10**9)]] = (0,)
    observer: Axis[str] = ("ch", "cnpw", "vs")

    @property
    def settings(self) -> dict[str, tuple[Any, ...]]:
        """The axes that vary a setting, by its dotted name."""
        return self.__pydantic_extra__
