"""The options of `reconstruct`. NumPy is imported only when it runs, so that `--help` is quick."""

import math
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from sweep.methods import registry

from .shared import parse_override

_METHOD, _MAP, _WINDOWS = "Algorithm", "Attenuation map", "Energy windows"
_UNITS = "Activity"
_ORBIT = "In place of the header's geometry"


def _option(panel: str | None, metavar: str, help: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=panel)


def _choice(kind: str) -> Any:
    return _option(_METHOD, "NAME", f"One of {', '.join(registry.names(kind))}.")


def reconstruct(
    projections: Annotated[Path, typer.Argument(help="Interfile, DICOM NM, MetaImage or NRRD.")],
    out: Annotated[Path, _option(None, "IMAGE", "Ends in .nii.gz, .nii, .hv or .h33.")],
    collimator: Annotated[
        str | None,
        _option(
            None,
            "NAME|FWHM0_MM,SLOPE,INTRINSIC_MM",
            "Model the blur. A name, such as siemens-lehr, also gives the sensitivity.",
        ),
    ] = None,
    isotope: Annotated[
        str | None, _option(_UNITS, "NAME", "For a named collimator. Default: the photopeak's.")
    ] = None,
    time_per_view_s: Annotated[
        float | None, _option(_UNITS, "S", "With a sensitivity, gives Bq/mL. Default: DICOM's.")
    ] = None,
    sensitivity_cps_per_mbq: Annotated[
        float | None, _option(_UNITS, "CPS", "As measured in air. Default: the named collimator's.")
    ] = None,
    algorithm: Annotated[str, _choice("algorithm")] = "osem",
    iterations: Annotated[
        int | None, _option(_METHOD, "N", "Passes through all views. Default: 8.")
    ] = None,
    subsets: Annotated[
        str | None,
        _option(_METHOD, "N,...", "In each iteration; the last repeats. Default: views / 8."),
    ] = None,
    beta: Annotated[float | None, _option(_METHOD, "B", "The weight of MAP's prior.")] = None,
    regions: Annotated[
        Path | None, _option(_METHOD, "LABELS", "MAP smooths only within these.")
    ] = None,
    potential: Annotated[str, _choice("prior")] = "quadratic",
    weights: Annotated[
        str | None, _option(_METHOD, "NAME", "Of the neighbours: distance or bowsher.")
    ] = None,
    anatomy: Annotated[
        Path | None, _option(_METHOD, "IMAGE", "For Bowsher's weights. Default: --mu.")
    ] = None,
    postfilter: Annotated[str | None, _choice("postfilter")] = None,
    fwhm_mm: Annotated[
        float | None, _option(_METHOD, "MM", "The postfilter's width; by default a Gaussian's.")
    ] = None,
    butterworth: Annotated[
        str | None, _option(_METHOD, "CYCLES_PER_CM,ORDER", "A Butterworth postfilter.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            help="A setting of the algorithm, potential or postfilter, as in a study file.",
            metavar="NAME=VALUE",
            rich_help_panel=_METHOD,
        ),
    ] = None,
    mu: Annotated[
        Path | None,
        _option(_MAP, "MAP", "Attenuation, density or CT, on any grid; also a DICOM series."),
    ] = None,
    mu_unit: Annotated[
        str | None,
        _option(_MAP, "UNIT", "1/cm (unless stated), 1/mm, 1/voxel, g/cm3, g/dm3, HU or HU+1000."),
    ] = None,
    energy_kev: Annotated[
        float | None, _option(_MAP, "KEV", "Of the photons. Default: the photopeak's middle.")
    ] = None,
    centre_mm: Annotated[
        str | None, _option(_MAP, "X,Y,Z", "The middle of the field of view, in the map.")
    ] = None,
    mu_orientation: Annotated[
        str | None, _option(_MAP, "LPS", "Where columns, rows and slices run; of each map.")
    ] = None,
    trust_orientation: Annotated[
        bool,
        typer.Option(
            "--trust-orientation",
            help="Go on even if the map fits far better mirrored or turned.",
            rich_help_panel=_MAP,
        ),
    ] = False,
    mu_voxel_mm: Annotated[
        str | None, _option(_MAP, "MM,...", "One size or three, for .npy and raw files.")
    ] = None,
    mu_shape: Annotated[str | None, _option(_MAP, "Z,Y,X", "For raw float32 files.")] = None,
    peak: Annotated[
        list[str] | None, _option(_WINDOWS, "N|FILE", "The photopeak; repeat to add several.")
    ] = None,
    lower: Annotated[
        list[str] | None, _option(_WINDOWS, "N|FILE", "The scatter window below each peak (TEW).")
    ] = None,
    upper: Annotated[
        list[str] | None, _option(_WINDOWS, "N|FILE", "The scatter window above each peak.")
    ] = None,
    widths_kev: Annotated[
        list[str] | None,
        _option(_WINDOWS, "PEAK,LOWER,UPPER", "For each peak, if the files state no energies."),
    ] = None,
    scatter_fwhm_mm: Annotated[float, _option(_WINDOWS, "MM", "Smooths the estimate.")] = 20.0,
    radius_mm: Annotated[
        str | None, _option(_ORBIT, "MM,...", "One radius, or one for each view.")
    ] = None,
    start_deg: Annotated[
        float | None, _option(_ORBIT, "DEG", "The first view; 0 is behind the patient.")
    ] = None,
    direction: Annotated[str | None, _option(_ORBIT, "CW|CCW", "Seen from the feet.")] = None,
    first_row: Annotated[str | None, _option(_ORBIT, "head|feet", "Of each image.")] = None,
    mirror_bins: Annotated[
        bool, typer.Option("--mirror-bins", help="Reverse each row.", rich_help_panel=_ORBIT)
    ] = False,
    axis_offset_mm: Annotated[
        float | None, _option(_ORBIT, "MM", "Of the rotation axis, right of the images' middle.")
    ] = None,
    arc_deg: Annotated[float | None, _option(_ORBIT, "DEG", "A head's views × their step.")] = None,
) -> None:
    """Reconstruct projections from a file, and print the geometry and units understood."""
    from recon import Collimator
    from sweep.measured.calibration import CameraOptions
    from sweep.measured.maps import MapOptions
    from sweep.measured.method import MethodOptions, block_of
    from sweep.measured.photopeaks import WindowOptions
    from sweep.measured.reconstruction import reconstruct_file

    given = dict(map(parse_override, settings or []))
    if weights:
        given["weights"] = weights.lower()
    cutoff_and_order = _numbers("--butterworth", butterworth, 2)
    block = block_of(algorithm, potential, postfilter, cutoff_and_order, fwhm_mm, given)
    method = MethodOptions(block, iterations, _whole("--subsets", subsets), beta, fwhm_mm)

    name = collimator if collimator and collimator[0].isalpha() else None
    blur = None if name else _numbers("--collimator", collimator, 3)
    camera = CameraOptions(
        name=name,
        blur=Collimator(*blur) if blur else None,
        isotope=isotope,
        time_per_view_s=time_per_view_s,
        cps_per_mbq=sensitivity_cps_per_mbq,
    )
    centre_xyz = _numbers("--centre-mm", centre_mm, 3)
    maps = MapOptions(
        mu=mu,
        regions=regions,
        anatomy=anatomy,
        unit=mu_unit,
        energy_kev=energy_kev,
        shape=_whole("--mu-shape", mu_shape),
        voxel_mm=_numbers("--mu-voxel-mm", mu_voxel_mm),
        orientation=mu_orientation,
        centre_mm=centre_xyz and centre_xyz[::-1],
        trust_orientation=trust_orientation,
    )
    widths = [_numbers("--widths-kev", text) for text in widths_kev or []]
    windows = WindowOptions(peak or [], lower or [], upper or [], widths, scatter_fwhm_mm)
    overrides = {
        "radius_mm": _numbers("--radius-mm", radius_mm),
        "start_deg": start_deg,
        "direction": direction,
        "first_row": first_row and first_row.lower(),
        "mirror_bins": mirror_bins,
        "axis_offset_mm": axis_offset_mm,
        "arc_deg": arc_deg,
    }
    reconstruct_file(projections, out, overrides, method, camera, windows, maps)


def _numbers(option: str, text: str | None, count: int | None = None) -> list[float] | None:
    if text is None:
        return None
    try:
        values = [float(part) for part in re.split(r"\s*,\s*|\s+", text.strip())]
    except ValueError:
        values = [math.nan]
    if not all(map(math.isfinite, values)) or len(values) != (count or len(values)):
        amount = f"{count} numbers" if count else "numbers"
        raise ValueError(f"{option} must be {amount} with commas between them, got {text!r}.")
    return values


def _whole(option: str, text: str | None) -> list[int] | None:
    values = _numbers(option, text)
    if values and not all(value.is_integer() for value in values):
        raise ValueError(f"{option} must be whole numbers, got {text!r}.")
    return [int(value) for value in values] if values else None
