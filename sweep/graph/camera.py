"""From the [acquisition] section, or the user's projections, to a grid and a camera."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

import recon
from recon import phantoms, simulation
from recon.projection.orbit import check_inside_orbit
from recon.simulation import Window
from sweep.methods import registry
from sweep.methods.phantom import BuiltInPhantom
from sweep.stages.bodies import Body, FileSurvey
from sweep.stages.camera import CameraSetup, Orbit
from sweep.study.phantom import Phantom
from sweep.study.settings import Acquisition
from sweep.study.study import Study

from .inputs import Acquired, file_phantom
from .surveys import Surveys

_MIN_SLICES, _MAX_SLICES = 12, 1024
_GIVEN_BY_FILES = {"matrix", "voxel_mm", "views", "start_deg", "arc_deg", "radius_mm"}


def photopeaks_kev(acquisition: Acquisition) -> tuple[float, ...]:
    usual = simulation.ISOTOPES[acquisition.isotope].photopeaks_kev
    return tuple(sorted(acquisition.photopeaks_kev or usual))


def default_grid(name: str | None) -> BuiltInPhantom:
    """Give the phantom whose grid is the default. The user's files take the pelvis's."""
    return registry.build("phantom", name or "pelvis")


def body(phantom: Phantom, study: Study, given: Acquired | None, surveys: Surveys) -> Body:
    """Put a phantom on the study's grid, or on that of the user's projections."""
    source = registry.build("phantom", phantom.name) if phantom.name else file_phantom(phantom)
    if given:
        _check_beside_projections(study.acquisition)
        grid = phantoms.Grid(given.geometry.shape, given.geometry.voxel_mm)
        return Body(source, grid, grid)
    matrix = study.acquisition.matrix
    voxel_mm = study.acquisition.voxel_mm or default_grid(study.phantom[0].name).field_mm / matrix
    if isinstance(source, BuiltInPhantom):
        n_z = round(source.field_mm / voxel_mm)
    else:
        # Whole slices only: a part-filled one at each end would be a false edge of the body.
        n_z = math.floor(surveys.result(FileSurvey(source))["length_mm"] / voxel_mm + 1e-6)
    start, stop = _crop(phantom, n_z, voxel_mm)
    return Body(
        source,
        phantoms.Grid(
            (stop - start, matrix, matrix), voxel_mm, (start + stop - n_z) / 2 * voxel_mm
        ),
        phantoms.Grid((n_z, matrix, matrix), voxel_mm, 0.0),
    )


def setup(
    body: Body, outline: NDArray[np.bool_], acquisition: Acquisition, given: Acquired | None
) -> CameraSetup:
    """Put a body in front of the camera, refusing one that does not fit there."""
    peaks, flanks = _windows(acquisition)
    if given:
        angles_deg, radius_mm = given.geometry.angles_deg, given.geometry.radius_mm
        peaks, flanks = given.peaks or peaks, given.flanks
    else:
        views = acquisition.views
        angles_deg = acquisition.start_deg + np.arange(views) * acquisition.arc_deg / views
        radius_mm = np.broadcast_to(acquisition.radius_mm, views)
    orbit = Orbit(tuple(angles_deg.tolist()), tuple(radius_mm.tolist()))
    _check_fit(body, outline, orbit)
    return CameraSetup(
        body,
        acquisition.oversampling,
        orbit,
        recon.Collimator(**dict(acquisition.collimator)),
        acquisition.isotope,
        peaks,
        flanks,
        acquisition.energy_resolution,
        acquisition.crystal_mm,
        acquisition.absorption,
        columns=int(outline.sum()),
    )


def _crop(phantom: Phantom, n_z: int, voxel_mm: float) -> tuple[int, int]:
    start, stop = phantom.slices or (0, n_z)
    if phantom.crop_mm:
        start, stop = (round(end_mm / voxel_mm) for end_mm in phantom.crop_mm)
    if stop > n_z or not _MIN_SLICES <= stop - start <= _MAX_SLICES:
        raise ValueError(
            f"phantom.{'crop_mm' if phantom.crop_mm else 'slices'} must span {_MIN_SLICES} to "
            f"{_MAX_SLICES} of the phantom's {n_z} slices of {voxel_mm:g} mm; got the slices "
            f"[{start}, {stop}], as [first, last + 1]."
        )
    return start, stop


def _check_fit(body: Body, outline: NDArray[np.bool_], orbit: Orbit) -> None:
    at_the_edge = outline[[0, -1]].any() or outline[:, [0, -1]].any()
    if at_the_edge and isinstance(body.phantom, BuiltInPhantom):
        raise ValueError(
            "acquisition.matrix: the body runs past the field of view; raise it or voxel_mm."
        )
    # A finer grid can find body in the voxels next to these.
    widened = np.lib.stride_tricks.sliding_window_view(np.pad(outline, 1), (3, 3)).any(axis=(2, 3))
    try:
        check_inside_orbit("body", orbit.geometry(body.grid), np.flatnonzero(widened))
    except ValueError as error:
        raise ValueError(f"acquisition.radius_mm: the {error}") from None


def _windows(acquisition: Acquisition) -> tuple[tuple[Window, ...], tuple[tuple[Window, ...], ...]]:
    isotope, side_kev = simulation.ISOTOPES[acquisition.isotope], acquisition.scatter_window_kev
    half = acquisition.window_percent / 200
    peaks = tuple(Window(kev * (1 - half), kev * (1 + half)) for kev in photopeaks_kev(acquisition))
    for peak in peaks:
        if not any(peak.lower_kev < line.energy_kev < peak.upper_kev for line in isotope.lines):
            raise ValueError(
                f"acquisition.photopeaks_kev: {isotope.name} has no line between "
                f"{peak.lower_kev:.0f} and {peak.upper_kev:.0f} keV; try {isotope.photopeaks_kev}."
            )
    flanks = tuple(
        (
            Window(max(peak.lower_kev - side_kev, 0.0), peak.lower_kev),
            Window(peak.upper_kev, peak.upper_kev + side_kev),
        )[: 1 + acquisition.upper_scatter_window]
        for peak in peaks
        if acquisition.simulator == "monte-carlo"
    )
    windows = sorted(sum(flanks, peaks), key=lambda window: window.lower_kev)
    if any(below.upper_kev > above.lower_kev for below, above in pairwise(windows)):
        raise ValueError(
            "acquisition: the energy windows overlap, so that photons would count twice; "
            "lower window_percent or scatter_window_kev."
        )
    return peaks, flanks


def _check_beside_projections(acquisition: Acquisition) -> None:
    if ignored := sorted(_GIVEN_BY_FILES & acquisition.model_fields_set):
        raise ValueError(f"acquisition.{ignored[0]} comes from phantom.projections; remove it.")
    # Our lesions are scaled by the ratio of their counts to ours, so a guess would bias contrast.
    if "simulator" not in acquisition.model_fields_set:
        raise ValueError(
            'with phantom.projections, set acquisition.simulator: "monte-carlo" if they hold '
            'scatter, or "analytic" if they do not.'
        )
