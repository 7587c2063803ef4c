"""From the [acquisition] section, or the user's projections, to a grid and a camera."""

import math
from itertools import pairwise

import numpy as np

import recon
from recon import phantoms, simulation
from recon.simulation import Window
from sweep.methods import registry
from sweep.methods.phantom import BuiltInPhantom
from sweep.stages.scene import Imaging, Orbit, Scene
from sweep.stages.subjects import Procedural, Subject
from sweep.study.phantom import Phantom
from sweep.study.settings import Acquisition
from sweep.study.study import Study

from .groundwork import Groundwork
from .inputs import Acquired

_MIN_SLICES, _MAX_SLICES = 12, 1024
_GIVEN_BY_FILES = {"matrix", "voxel_mm", "views", "start_deg", "arc_deg", "radius_mm"}


def photopeaks_kev(acquisition: Acquisition) -> tuple[float, ...]:
    usual = simulation.ISOTOPES[acquisition.isotope].photopeaks_kev
    return tuple(sorted(acquisition.photopeaks_kev or usual))


def default_grid(study: Study) -> BuiltInPhantom:
    """Give the phantom whose grid is the default. The user's files take the pelvis's."""
    return registry.build("phantom", study.phantom[0].name or "pelvis")


def imaging(
    subject: Subject, phantom: Phantom, study: Study, own: Acquired | None, groundwork: Groundwork
) -> Imaging:
    """Set up one anatomy's grid and camera."""
    acquisition = study.acquisition
    peaks, flanks = _windows(acquisition)
    if own:
        _check_own_projections(acquisition)
        grid = phantoms.Grid(own.geometry.shape, own.geometry.voxel_mm)
        scene, angles_deg = Scene(subject, grid, grid), own.geometry.angles_deg
        radius_mm, peaks, flanks = own.geometry.radius_mm, own.peaks or peaks, own.flanks
    else:
        scene, views = _scene(subject, phantom, study, groundwork), acquisition.views
        angles_deg = acquisition.start_deg + np.arange(views) * acquisition.arc_deg / views
        radius_mm = np.broadcast_to(acquisition.radius_mm, views)
    return Imaging(
        scene,
        acquisition.oversampling,
        Orbit(tuple(angles_deg.tolist()), tuple(radius_mm.tolist())),
        recon.Collimator(**dict(acquisition.collimator)),
        acquisition.isotope,
        peaks,
        flanks,
        acquisition.energy_resolution,
        acquisition.crystal_mm,
        acquisition.absorption,
    )


def _scene(subject: Subject, phantom: Phantom, study: Study, groundwork: Groundwork) -> Scene:
    matrix = study.acquisition.matrix
    voxel_mm = study.acquisition.voxel_mm or default_grid(study).field_mm / matrix
    if isinstance(subject, Procedural):
        n_z = round(subject.phantom.field_mm / voxel_mm)
    else:
        # Whole slices only: a part-filled one at each end would be a false edge of the body.
        n_z = math.floor(groundwork.surveyed(subject).length_mm / voxel_mm + 1e-6)
    start, stop = phantom.slices or (0, n_z)
    if stop > n_z or not _MIN_SLICES <= stop - start <= _MAX_SLICES:
        raise ValueError(
            f"phantom.slices must span {_MIN_SLICES} to {_MAX_SLICES} of the phantom's {n_z} "
            f"slices of {voxel_mm:g} mm, as [first, last + 1]; got [{start}, {stop}]."
        )
    z_centre_mm = (start + stop - n_z) / 2 * voxel_mm
    return Scene(
        subject,
        phantoms.Grid((stop - start, matrix, matrix), voxel_mm, z_centre_mm),
        phantoms.Grid((n_z, matrix, matrix), voxel_mm, 0.0),
    )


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


def _check_own_projections(acquisition: Acquisition) -> None:
    if ignored := sorted(_GIVEN_BY_FILES & acquisition.model_fields_set):
        raise ValueError(f"acquisition.{ignored[0]} comes from phantom.projections; remove it.")
    # Our lesions are scaled by the ratio of their counts to ours, so a guess would bias contrast.
    if "simulator" not in acquisition.model_fields_set:
        raise ValueError(
            'with phantom.projections, set acquisition.simulator: "monte-carlo" if they hold '
            'scatter, or "analytic" if they do not.'
        )
