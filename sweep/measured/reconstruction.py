"""The steps of `reconstruct`, from a file of projections to a file with their image."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from recon import Collimator, io
from recon.projection.columns import Floats

from . import loading
from .account import say, warn
from .calibration import CameraOptions
from .field import Field, field_centre_mm
from .maps import MapOptions
from .method import MethodOptions
from .orientation import MapFit
from .photopeaks import WindowOptions

_SUSPECT_SHARE_IN_AIR = 0.1


def reconstruct_file(
    path: Path,
    out: Path,
    overrides: dict[str, Any],
    method: MethodOptions,
    camera: CameraOptions,
    windows: WindowOptions,
    maps: MapOptions,
) -> None:
    """Write the image, and print what was understood. ``overrides`` are `read_projections`'s."""
    has_map = maps.mu is not None
    method.check_model(
        blur=bool(camera.blur), mu=has_map, regions=bool(maps.regions), anatomy=bool(maps.anatomy)
    )
    _check_output(out, [path, *maps.files, *windows.files])

    scan, question = loading.read_scan(path, overrides, has_map=has_map)
    orbit = scan.orbit
    say("Projections", scan.name, *orbit.describe()[bool(question) :], notes=scan.notes)
    algorithm, postfilter = method.algorithm_for(orbit), method.postfilter_for(orbit)
    peaks = windows.read_peaks(scan, overrides)
    energies = [peak.window for peak in peaks]
    blur, calibration = camera.for_scan(scan, energies)
    if algorithm.is_analytic:
        blur = None
    counts = np.sum([peak.counts for peak in peaks], axis=0)
    scatter = windows.scatter_in(peaks, scan, overrides)
    field = _field(orbit, question, counts, blur, maps, maps.read_mu(orbit, energies))

    method.say_algorithm(algorithm, field.notes)
    [(_, iterate)] = algorithm.iterates(
        field,
        field.data(counts),
        [method.last_iteration],
        scatter=None if scatter is None else field.data(scatter),
        regions=field.regions,
        anatomy=field.anatomy,
    )
    activity = iterate.volume()
    image = field.image(activity, postfilter)
    if calibration:
        image = calibration.in_bq_per_ml(image)
        calibration.say(has_map=has_map, has_flanks=scatter is not None)
    io.write_volume(out, image)
    method.say_postfilter_and_settings()
    say("Image", str(out), image.describe_grid(), f"in {image.unit}")
    if (in_air := field.share_in_air(activity)) > _SUSPECT_SHARE_IN_AIR:
        warn(
            f"{in_air:.0%} of the activity lies in the map's air; check --centre-mm, "
            "--mu-orientation and the angles."
        )


def _field(
    orbit: io.Orbit,
    question: io.Undecided | None,
    counts: Floats,
    blur: Collimator | None,
    maps: MapOptions,
    mu: io.Volume | None,
) -> Field:
    """Build the model. An attenuation map settles an open start angle, and must fit the counts."""
    regions, anatomy, centre_mm = maps.read_regions(), maps.read_anatomy(), maps.centre_mm
    radius_mm = orbit.radius_mm.mean()
    say("Collimator", f"FWHM {blur.fwhm_mm(radius_mm):.1f} mm at the axis" if blur else "no blur")
    if mu is None:
        return Field(orbit, counts, blur, None, regions, centre_mm, anatomy)
    fit = MapFit(orbit, counts, blur, mu, field_centre_mm(orbit, mu, centre_mm))
    if question:
        orbit = loading.settled_orbit(orbit, question, fit)
        say("Angles", orbit.describe()[0], notes=["the start is the one that fits the map"])
    field = Field(orbit, counts, blur, mu, regions, centre_mm, anatomy)
    if doubt := loading.doubt_about_map(fit, mu, orbit):
        if not maps.trust_orientation:
            raise ValueError(f"{doubt} If both are right, add --trust-orientation.")
        warn(doubt)
    return field


def _check_output(out: Path, inputs: list[Path]) -> None:
    read = [file for path in inputs for file in io.files_of(path)]
    for file in io.files_written(out):
        if file.exists() and any(file.samefile(other) for other in read):
            raise ValueError(f"--out {out} would overwrite the input {file}; choose another name.")
        if not file.parent.is_dir():
            raise ValueError(f"--out {out}: there is no folder {file.parent}; create it.")
        if file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK):
            raise ValueError(f"--out {out}: {file} cannot be written; choose another place.")
